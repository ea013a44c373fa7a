"""The benchmarks' command line."""

import argparse
import gc
import sys
import tempfile
from pathlib import Path

from tests.bench import archive, bids, entities, event_api, full, live, rules, scaling, soak, study, takeover
from tests.bench.queries import contests
from tests.bench.report import BUILD, BenchmarkFailure


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.bench", description="Figures go to build/bench*.json.")
    workloads = parser.add_subparsers(dest="workload", required=True)

    def workload(name, text):
        return workloads.add_parser(name, help=text, formatter_class=argparse.ArgumentDefaultsHelpFormatter)

    flags = workload("study", "events per CPU second of Headrace and its peers")
    flags.add_argument("--sides", nargs="+", choices=study.SIDES, default=list(study.SIDES), help="who runs")
    flags.add_argument("--forms", nargs="+", choices=study.FORMS, default=study.FORMS, help="record forms to try")
    for prefix, size in {"": study.Size(30, 100, 180), "faust-": study.Size(3, 6, 6)}.items():
        flags.add_argument(f"--{prefix}window", type=int, default=size.window, help="seconds that stand for 30 minutes")
        flags.add_argument(f"--{prefix}warm-up", type=int, default=size.warm_up, help="simulated seconds")
        flags.add_argument(f"--{prefix}measured", type=int, default=size.measured, help="simulated seconds")

    flags = workload("live", "the whole stack, fed over HTTP at 10,000 events a second")
    flags.add_argument("--seconds", type=int, default=60, help="how long it is fed")
    flags.add_argument("--window", type=int, default=15, help="seconds that stand for 30 minutes")

    flags = workload("full", "the study as printed, with its 30- and 60-minute windows full")
    flags.add_argument("--scale", type=float, default=1.0, help="shortens the windows and the 66 simulated minutes")

    workload("entities", "folding entities beside plain Faust, and an entity with 100,000 events beside one with 10")

    flags = workload("event-api", "batch ingest by the gateway and by a plain aiohttp handler")
    flags.add_argument("--batches", type=int, default=1500, help="in each round")
    flags.add_argument("--connections", type=int, default=32, help="each waits for its reply")

    flags = workload("archive", "the archiver, and then backup, `headrace run` and replay of its files")
    flags.add_argument("--seconds", type=int, default=80, help="simulated, at 10,000 events a second")

    flags = workload("bids", "the latency of 1,000 bids a second beside a bare echo, and while the study runs")
    flags.add_argument("--profiles", type=int, default=1_000_000, help="users with a history; none bids twice")
    flags.add_argument("--seconds", type=int, default=15, help="how long each side is measured")

    workload("rules", "compiled JSONPath rules beside jsonpath-ng's find")

    flags = workload("takeover", "how long results stall when one of two workers goes, beside Kafka Streams")
    flags.add_argument("--sides", nargs="+", choices=takeover.SIDES, default=list(takeover.SIDES), help="who runs")
    flags.add_argument("--seconds", type=int, default=10, help="of input in the small state; the large has ten times")

    flags = workload("scaling", "CPU per event from 1 to 4 workers, and from 8 to 64 partitions")
    flags.add_argument("--window", type=int, default=8, help="seconds that stand for 30 minutes")
    flags.add_argument("--measured", type=int, default=32, help="simulated seconds")
    flags.add_argument("--layouts", nargs="+", default=scaling.LAYOUTS, help="each WORKERS,PARTITIONS,STANDBYS")

    flags = workload("soak", "topics, disks and memory level off under steady load, and deleted queries leave nothing")
    flags.add_argument("--seconds", type=int, default=150, help="of load")
    flags.add_argument("--rate", type=int, default=10_000, help="events a second")

    texts = {name: contest.text for name, contest in contests.CONTESTS.items()}
    for name, text in {"queries": f"all of: {', '.join(texts)}", **texts}.items():
        flags = workload(name, text)
        flags.add_argument("--sides", nargs="+", choices=contests.SIDES, default=contests.SIDES, help="who runs")
        flags.add_argument("--scale", type=float, default=1.0, help="shortens the windows and the input")

    return parser.parse_args(sys.argv[1:] or ["study"])


def run(arguments, folder):
    if arguments.workload == "live":
        live.run(folder, arguments.seconds, arguments.window)
    elif arguments.workload == "entities":
        entities.run(folder)
    elif arguments.workload == "event-api":
        event_api.run(folder, arguments.batches, arguments.connections)
    elif arguments.workload == "archive":
        archive.run(folder, arguments.seconds)
    elif arguments.workload == "bids":
        bids.run(folder, arguments.profiles, arguments.seconds)
    elif arguments.workload == "takeover":
        takeover.run(folder, arguments.sides, arguments.seconds)
    elif arguments.workload == "scaling":
        scaling.run(folder, arguments.layouts, study.Size(arguments.window, 2 * arguments.window, arguments.measured))
    elif arguments.workload == "soak":
        soak.run(folder, arguments.seconds, arguments.rate)
    elif arguments.workload == "rules":
        rules.run()
    elif arguments.workload == "full":
        full.run(folder, arguments.scale)
    elif arguments.workload in ("queries", *contests.CONTESTS):
        names = list(contests.CONTESTS) if arguments.workload == "queries" else [arguments.workload]
        contests.run(folder, names, arguments.sides, arguments.scale)
    else:
        size = study.Size(arguments.window, arguments.warm_up, arguments.measured)
        faust_size = study.Size(arguments.faust_window, arguments.faust_warm_up, arguments.faust_measured)
        study.run(folder, arguments.sides, arguments.forms, size, faust_size)


def main():
    arguments = parse_arguments()
    gc.disable()  # the harness holds millions of rows and makes no cycles
    BUILD.mkdir(exist_ok=True)
    # Not the system's temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(prefix="bench-data-", dir=BUILD) as folder:
        try:
            run(arguments, Path(folder))
        except BenchmarkFailure as failure:
            sys.exit(f"The benchmark failed: {failure}")


if __name__ == "__main__":
    main()

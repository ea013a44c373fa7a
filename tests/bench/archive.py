"""The `archive` workload: the archiver on the study's traffic, then backup, `headrace run` and replay of its files."""

import hashlib
import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import msgspec

from schemas.cluster import Cluster
from schemas.envelope import Envelope, Slice
from schemas.limits import MIB
from schemas.topics import Topics
from schemas.wire import pack
from services.child import Child
from services.kafka_admin import ensure_topics
from services.supervisor import headrace_command
from tests.bench import report, traffic
from tests.bench.report import BenchmarkFailure, say
from tests.bench.stack import running_stack
from tests.bench.usage import cpu_seconds, peak_rss_mib
from tests.study_reference import STREAMS
from tests.support import free_port, wait_until

APP = "default"
WARM_UP_SECONDS = 5
RETRY_EVERY = 50  # requests
REPLAYS = {"replay": 0, "replay-slack": 5000}  # each with its --slack-ms
QUERY = f"select {traffic.KEY} from {STREAMS[0]} where customerId is not null"


def run(folder, seconds):
    say("simulating the input")
    source = traffic.Traffic((int(time.time()) - WARM_UP_SECONDS - seconds) * 1000)
    warm_up, measured = list(source.until(WARM_UP_SECONDS)), list(source.until(WARM_UP_SECONDS + seconds))
    expected = _fingerprint((stream, event) for _, stream, event in traffic.arrivals(warm_up + measured))
    events = sum(count for count, _ in expected.values())
    archive, backup = folder / "archive", folder / "backup"
    with running_stack(folder / "up") as stack:
        details = {"archiver": _archive(stack.broker, archive, warm_up, measured)}
        _check("the archive", archive, expected)

        details["backup"] = _command(events, folder / "out", "archive", "backup", backup, f"--archive={archive}")
        _check("the backup", backup, expected)

        (folder / "query.epl").write_text(QUERY)
        details["run"] = _command(events, folder / "out", "run", folder / "query.epl", backup)
        rows = Counter(msgspec.json.decode(line)["row"][traffic.KEY] for line in (folder / "out").open("rb"))
        arrivals = traffic.arrivals(warm_up + measured)
        if rows != Counter(event[traffic.KEY] for _, stream, event in arrivals if stream == STREAMS[0]):
            raise BenchmarkFailure("`headrace run` gave other rows than the input calls for")

        for app, slack_ms in REPLAYS.items():
            for stream in STREAMS:
                stack.call("PUT", f"/v1/streams/{stream}?app={app}", msgspec.json.encode({"key": traffic.KEY}))
            replay = ["archive", "replay", f"--archive={backup}", f"--into={app}", f"--slack-ms={slack_ms}"]
            details[app] = _command(events, folder / "out", *replay, settings=stack.client_settings())
            _wait_for_archiver(stack.broker, Topics())
            _check(f"the archive of {app}", folder / "up" / "archive" / app, expected)

    figures = {"archiver": details["archiver"]["events_per_cpu_second"]}
    figures |= {name: details[name]["events_per_second"] for name in ("backup", "run", *REPLAYS)}
    for name, figure in details.items():
        say(f"{name:>12}: {figure}")
    report.save("bench.json", "archive", figures)
    conditions = {"events": events, "events_per_request": traffic.BATCH_EVENTS, "partitions": traffic.PARTITIONS}
    report.save_details("archive", {"conditions": conditions | {"query": QUERY}, "sides": details})


def _archive(broker, archive, warm_up, measured):
    """The measured input arrives while the archiver is stopped by a signal, so it meets a backlog."""
    topics = Topics("archive")
    ensure_topics(Cluster(broker.bootstrap, topics), traffic.PARTITIONS)
    flags = [("kafka", broker.bootstrap), ("prefix", topics.prefix), ("archive", archive), ("port", free_port())]
    archiver = Child(headrace_command("archiver", [*flags, ("session-timeout-ms", 60_000)]))
    try:
        pid, loader = archiver.process.pid, broker.loader(topics.events)
        wait_until((archive / "archive.json").exists)
        broker.configure(topics.events, "message.timestamp.type", "CreateTime")
        loader.load(_records(warm_up))
        _wait_for_archiver(broker, topics)
        archiver.process.send_signal(signal.SIGSTOP)
        loader.load(_records(measured))
        cpu, started = cpu_seconds(pid), time.monotonic()
        archiver.process.send_signal(signal.SIGCONT)
        _wait_for_archiver(broker, topics)
        events = sum(batch.size for batch in measured)
        return {
            "events_per_cpu_second": round(events / (cpu_seconds(pid) - cpu)),
            "events_per_second": round(events / (time.monotonic() - started)),
            "peak_rss_mib": peak_rss_mib(pid),
            "archive_mib": round(sum(file.stat().st_size for file in archive.rglob("*.txt")) / MIB),
            "files": len(list(archive.rglob("*.txt"))),
        }
    finally:
        archiver.stop()


def _records(batches):
    for number, batch in enumerate(batches):
        retry_id = hashlib.blake2b(b"".join(batch.arrays.values()), digest_size=16).digest()
        for partition, array in batch.arrays.items():
            value = pack(Envelope([Slice(APP, batch.stream, traffic.KEY, retry_id, array)]))
            yield from [(partition, batch.at, None, value, None)] * (1 if number % RETRY_EVERY else 2)


def _wait_for_archiver(broker, topics):
    ends = {partition: end for (_, partition), end in broker.ends([topics.events]).items()}
    wait_until(lambda: all(n >= ends[p] for p, n in broker.committed(topics.archiver_group, topics.events).items()))


def _command(events, output, *arguments, settings=None):
    """Its start is part of its time."""
    say(f"headrace {' '.join(map(str, arguments[:2]))}")
    command = [*headrace_command(arguments[0]), *map(str, arguments[1:])]
    started, peak = time.monotonic(), None
    with output.open("wb") as printed:
        process = subprocess.Popen(command, stdout=printed, env=os.environ | (settings or {}))
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(TypeError):  # it has just ended
            peak = peak_rss_mib(process.pid)
        time.sleep(0.02)
    seconds, cpu = time.monotonic() - started, cpu_seconds(process.pid)
    if process.wait():
        raise BenchmarkFailure(f"`headrace {arguments[0]}` ended with code {process.returncode}")
    return {
        "events_per_second": round(events / seconds),
        "events_per_cpu_second": round(events / cpu),
        "peak_rss_mib": peak,
    }


def _fingerprint(events):
    """For each stream, the number of its events and the sum of their hashes."""
    counts, sums = Counter(), Counter()
    for stream, event in events:
        counts[stream] += 1
        sums[stream] += hash(msgspec.json.encode(event))
    return {stream: (counts[stream], sums[stream]) for stream in counts}


def _check(name, archive, expected):
    lines = (line for file in archive.rglob("*.txt") for line in file.read_bytes().splitlines())
    found = _fingerprint((line["stream"], line["event"]) for line in map(msgspec.json.decode, lines))
    if found != expected:
        raise BenchmarkFailure(f"{name} has the counts and hashes {found}, but the input has {expected}")

"""`make chaos`: seeded rounds of faults. Logs and the report go to build/chaos."""

import argparse
import json
import math
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from tests.chaos.brokers import Brokers
from tests.chaos.faults import FAULTS
from tests.chaos.roles import Hang
from tests.chaos.rounds import Round
from tests.chaos.schedule import draw_names


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


def play(folder, seed, names, until):
    shutil.rmtree(folder, ignore_errors=True)
    started = time.monotonic()
    standbys = seed % 2
    with Brokers(folder) as brokers, Round(brokers, folder, seed, [f"--standby-replicas={standbys}"]) as run:
        try:
            run.strike(names, say, until)
            problems = run.verdict()
        except (Hang, AssertionError) as error:
            problems = [f"{type(error).__name__}: {error}"]
    ledger = run.clients.ledger
    return {
        "seed": seed,
        "standby_replicas": standbys,
        "problems": problems,
        "faults": run.struck,
        "events": sum(map(len, ledger.events.values())),
        "priced_bids": sum(map(bool, ledger.bids.values())),
        "worker_starts": sum(worker.starts for worker in run.roles.workers),
        "exits": {role.name: role.own_exits for role in run.roles.all if role.own_exits},
        "longest_recovery_seconds": round(max(run.recoveries, default=0), 1),
        "seconds": round(time.monotonic() - started),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=1, help="of the first round; the others count on. Odd ones have standbys"
    )
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--faults", type=int, default=100, help="in each round")
    parser.add_argument("--minutes", type=float, default=math.inf, help="ends the faults early, and checks")
    parser.add_argument("--only", action="append", choices=FAULTS, metavar="FAULT", help="repeatable")
    parser.add_argument("--folder", type=Path, default=Path("build/chaos"))
    options = parser.parse_args()
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True).stdout.strip()
    rounds, until = [], time.monotonic() + options.minutes * 60
    for seed in range(options.seed, options.seed + options.rounds):
        if time.monotonic() > until:
            break
        say(f"round with seed {seed}")
        names = (options.only * options.faults)[: options.faults] if options.only else None
        names = names or draw_names(random.Random(seed), options.faults)
        rounds.append(play(options.folder.absolute() / f"seed-{seed}", seed, names, until))
        say(json.dumps(rounds[-1]))
        (options.folder / "report.json").write_text(json.dumps({"commit": commit, "rounds": rounds}, indent=2))
    problems = [f"seed {each['seed']}: {problem}" for each in rounds for problem in each["problems"]]
    struck = sum((each["faults"] for each in rounds), Counter())
    say("\n".join([f"{struck.total()} faults of {len(struck)} kinds, {len(problems)} problems", *problems]))
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()

"""The `scaling` workload: the study's CPU per event, summed over the workers, as they and the partitions multiply."""

import time
from contextlib import ExitStack

from tests.bench import report, study, traffic, usage
from tests.bench.broker import local_broker
from tests.bench.fleet import HeadraceFleet
from tests.bench.report import say

LAYOUTS = ("1,8,0", "2,8,0", "4,8,0", "2,8,1", "1,32,0", "1,64,0", "4,64,0")
_ROUNDS = 4  # the last of which is fed at its own pace
_IDLE_S = 3
_COLUMNS = ("backlog_worker_us", "backlog_broker_us", "paced_worker_us", "paced_broker_us")


class _Measured(HeadraceFleet):
    def drain(self, until):
        finished = super().drain(until)
        if self.standbys:  # their work belongs to the round too
            self.wait_until_resting()
        return finished

    def measure_paced(self, batches, until):
        """Without a backlog, every commit is small. Gives the µs of CPU per event of the workers and the broker."""
        records = [list(self.records(batch)) for batch in batches]
        workers, broker = self.cpu_seconds(), usage.cpu_seconds(self.broker.pid)
        for _, own in zip(traffic.paced(batches), records, strict=True):
            self.loader.load(own)
        self.drain(until)
        events = sum(batch.size for batch in batches)
        return {
            "paced_worker_us": round((self.cpu_seconds() - workers) / events * 1e6, 1),
            "paced_broker_us": round((usage.cpu_seconds(self.broker.pid) - broker) / events * 1e6, 1),
        }


def run(folder, layouts, size):
    say("simulating the input and working out its rows")
    workload = study.Workload(size, _ROUNDS)
    fleets, details = {}, {}
    with local_broker(folder / "kafka") as broker, ExitStack() as running:
        for layout in layouts:
            workers, partitions, standbys = map(int, layout.split(","))
            name = f"scaling-{workers}w-{partitions}p-{standbys}s"
            fleet = _Measured(
                name, broker.with_partitions(partitions), workload.job, folder, workers=workers, standbys=standbys
            )
            fleets[layout] = running.enter_context(fleet)
            fleet.feed(workload.warm_up)
            fleet.drain(workload.job.time_at(size.warm_up))
        for stretch in workload.stretches[:-1]:
            for fleet in fleets.values():
                fleet.measure(*stretch)
        paced = {layout: fleet.measure_paced(*workload.stretches[-1]) for layout, fleet in fleets.items()}
        before = {layout: fleet.cpu_seconds() for layout, fleet in fleets.items()}
        time.sleep(_IDLE_S)
        idle = {layout: (fleet.cpu_seconds() - before[layout]) / _IDLE_S for layout, fleet in fleets.items()}
        for layout, fleet in fleets.items():
            details[layout] = {
                **study.checked_figures(fleet, workload),
                **paced[layout],
                "idle_cores": round(idle[layout], 3),
            }
    say("workers, partitions and standbys: µs of CPU per event in workers and broker, under a backlog and paced")
    for layout, figures in details.items():
        for role in ("worker", "broker"):
            figures[f"backlog_{role}_us"] = round(figures[f"{role}_cpu_seconds"] / figures["events"] * 1e6, 1)
        say(f"{layout:>8}: " + " ".join(f"{figures[column]:6}" for column in _COLUMNS))
    report.save("bench.json", "scaling", {layout: each["events_per_cpu_second"] for layout, each in details.items()})
    conditions = study.conditions() | {"partitions": "by layout: workers, partitions, standbys"}
    report.save_details("scaling", {"conditions": conditions, "layouts": details})

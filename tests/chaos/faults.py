"""The faults. Each ends by taking its cause away, and leaves the recovery to Headrace."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from signal import SIGCONT, SIGKILL, SIGTERM

from tests.chaos import poison
from tests.chaos.brokers import GROUPS, IDLE_PRODUCER_SECONDS, NODES, TRANSACTIONS
from tests.chaos.reference import JOIN_MS
from tests.chaos.roles import SESSION_SECONDS
from tests.faults.saboteur import COMMIT_POINTS

WORKER, NEW_WORKER, SPARE_WORKER, PROXIED_WORKER = "worker", "new worker", "spare worker", "proxied worker"
GATEWAY, ARCHIVER, KAFKA, CATALOG, EVERYTHING = "gateway", "archiver", "kafka", "catalog", "everything"


@dataclass(frozen=True)
class Fault:
    """`strike` is given the round, a source of chance, and a role for each of `needs` that is one.

    With a weight of 0 it comes once a round.
    """

    name: str
    weight: float
    needs: tuple
    strike: Callable


FAULTS = {}


def fault(name, weight, *needs, **settings):
    def register(strike):
        FAULTS[name] = Fault(name, weight, needs, partial(strike, **settings))
        return strike

    return register


def _outage(draw):
    """Usually long enough to lose a place in a group."""
    time.sleep(draw.uniform(0.5, 2) * SESSION_SECONDS)


@fault("kill a worker", 4, WORKER, number=SIGKILL)
@fault("kill a gateway", 3, GATEWAY, number=SIGKILL)
@fault("kill the archiver", 3, ARCHIVER, number=SIGKILL)
@fault("restart a worker", 2, WORKER, number=SIGTERM)
def restart(run, draw, role, number):
    role.restart(number)


@fault("pause a worker", 4, WORKER)
@fault("pause a gateway", 3, GATEWAY)
@fault("pause the archiver", 3, ARCHIVER)
def pause(run, draw, role):
    with role.paused():
        _outage(draw)


def _sabotage(worker, *arguments):
    worker.restart(SIGTERM, ("tests.faults.saboteur", *arguments))
    return worker.process


def kill_at(run, worker, point, *flags):
    doomed = _sabotage(worker, point, "SIGKILL", *flags)
    run.wait_for("a commit to be killed in", lambda: doomed.poll() is not None)


@fault("kill a worker within a commit", 1, WORKER)
def kill_in_commit(run, draw, worker):
    kill_at(run, worker, draw.choice(COMMIT_POINTS))


@fault("add a worker", 2, NEW_WORKER)
def add(run, draw, worker):
    worker.start()


@fault("remove a worker", 3, SPARE_WORKER, number=SIGTERM)
@fault("lose a worker for good", 2, SPARE_WORKER, number=SIGKILL)
def remove(run, draw, worker, number):
    worker.end(number)


def _during_takeover(run, worker):
    """Returns when the restarted worker has just been given partitions."""
    worker.end(SIGTERM)
    logged = len(worker.log.read_bytes())
    worker.start()
    run.wait_for("an assignment", lambda: b"assigned partitions" in worker.log.read_bytes()[logged:], pause=0.02)


@fault("kill a worker while it restores", 2, WORKER)
def kill_in_restore(run, draw, worker):
    _during_takeover(run, worker)
    worker.restart()


@fault("change the catalog during a rebalance", 3, WORKER, CATALOG)
def change_catalog(run, draw, worker):
    if draw.random() < 0.5:
        worker.restart()
    else:
        _during_takeover(run, worker)
    run.clients.change_queries()


@fault("wipe a disk", 2, WORKER)
def wipe(run, draw, worker):
    worker.end()
    shutil.rmtree(worker.disk)
    worker.start()


@fault("put back a stale disk", 1, WORKER)
def put_back(run, draw, worker):
    """From the last time that this struck the worker, or else from before its next life."""
    copy = worker.disk.with_suffix(".copy")
    worker.end(SIGTERM)
    if not copy.exists():
        shutil.copytree(worker.disk, copy)
        worker.start()
        run.wait_for(f"{worker.name} to be ready", worker.readiness)
        time.sleep(1)
        worker.end(SIGTERM)
    shutil.rmtree(worker.disk)
    shutil.copytree(copy, worker.disk)
    worker.start()


@fault("corrupt a disk", 3, WORKER)
def corrupt(run, draw, worker):
    worker.end(SIGTERM)  # which leaves tables on the disk
    for database in sorted(worker.disk.glob("state/*")):
        for path in sorted(database.glob(draw.choice(["*.sst", "*.sst", "*.sst", "MANIFEST-*", "CURRENT", "*"]))):
            damage(path, draw)
    worker.start()


def damage(path, draw):
    content = path.read_bytes()
    place = draw.randrange(len(content) + 1)
    match draw.choice(["overwrite", "overwrite", "truncate", "delete"]):
        case "overwrite":
            path.write_bytes(content[:place] + draw.randbytes(16) + content[place + 16 :])
        case "truncate":
            path.write_bytes(content[:place])
        case "delete":
            path.unlink()


@fault("fill a worker's disk", 1, WORKER)
def fill_state_disk(run, draw, worker):
    """First under a worker that has to write its tables out, then under one that starts."""
    worker.fill_disk()
    worker.restart(SIGTERM)
    worker.fill_disk()
    starved = worker.process
    run.wait_for("a worker with a full disk to end", lambda: starved.poll() is not None or worker.readiness())
    worker.restart()


@fault("fill the archive's disk", 1, ARCHIVER)
def fill_archive(run, draw, archiver):
    archiver.fill_disk()
    _outage(draw)
    archiver.restart()


@fault("stall a worker's network", 2, PROXIED_WORKER, how="stalled")
@fault("cut a worker off", 2, PROXIED_WORKER, how="severed")
def cut_off(run, draw, worker, how):
    with getattr(run.brokers.proxy, how)():
        _outage(draw)
        _outage(draw)


@fault("kill a broker", 0.3, KAFKA, CATALOG, leading=None)
@fault("kill the transaction coordinator", 0.3, KAFKA, CATALOG, leading=TRANSACTIONS)
@fault("kill the group coordinator", 0.3, KAFKA, CATALOG, leading=GROUPS)
def kill_broker(run, draw, leading):
    """It comes back only when all works without it, the making of topics included."""
    with run.brokers.without(run.brokers.leader_of(leading) if leading else draw.choice(NODES)):
        _outage(draw)
        run.clients.change_queries()
        run.wait_for_service()


@fault("kill the transaction coordinator within a commit", 0.3, WORKER, KAFKA)
def kill_coordinator_in_commit(run, draw, worker):
    doomed = _sabotage(worker, "after-produce", "SIGSTOP")
    run.wait_for("an open transaction", lambda: worker.frozen or doomed.poll() is not None, pause=0.02)
    with run.brokers.without(run.brokers.leader_of(TRANSACTIONS)):
        doomed.send_signal(SIGCONT)


@fault("set a gateway's clock a day ahead", 1, GATEWAY, seconds=86_400)
@fault("set a gateway's clock a day back", 1, GATEWAY, seconds=-86_400)
def set_clock(run, draw, gateway, seconds):
    """It stays wrong until that gateway next ends."""
    gateway.restart(SIGTERM, ("tests.chaos.wrong_clock", str(seconds)))


def _poison(run, draw, *workers, topic):
    poison.poison(run.brokers.bootstrap, run.prefix, topic, draw)
    for worker in workers:  # only a restore reads the changelog
        wipe(run, draw, worker)


for _topic in poison.TOPICS:
    fault(f"poison the {_topic} topic", 1, *[WORKER] * (_topic == "changelog"), topic=_topic)(_poison)


@fault("idle until Kafka forgets the producers", 0, EVERYTHING)
def idle(run, draw):
    with run.clients.resting():
        time.sleep(JOIN_MS / 1000 + IDLE_PRODUCER_SECONDS + 4)


@fault("restart every role in turn", 0, EVERYTHING)
def roll(run, draw):
    for role in [role for role in run.roles.all if role.wanted]:
        role.restart(SIGTERM)
        run.wait_for(f"{role.name} to be ready", role.readiness)


@fault("restart every broker in turn", 0, EVERYTHING)
def roll_brokers(run, draw):
    for node in NODES:
        with run.brokers.without(node, patience=60):
            pass
        run.wait_for("replicas to be in sync", run.brokers.in_sync)

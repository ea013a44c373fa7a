"""A worker that was paused past its session cannot commit beside its successor."""

from signal import SIGSTOP

from tests.faults.installation import wait_until_shared
from tests.faults.study_load import StudyLoad
from tests.support import wait_until


def test_a_paused_workers_open_transaction_fails(installation):
    load = StudyLoad(installation)
    zombie = installation.start_worker("zombie", fault=("after-produce", SIGSTOP))
    zombie.wait_until_frozen()
    successor = installation.start_worker("successor")
    wait_until_shared(successor)
    zombie.thaw()
    assert zombie.process.wait(60) == 1
    assert "fenced" in zombie.log.read_text()
    wait_until_shared(successor)
    load.finish()
    assert load.aborted_rows() > 0


def test_a_worker_that_fences_late_costs_only_a_restart(installation):
    load = StudyLoad(installation)
    zombie = installation.start_worker("zombie", fault=("before-fence", SIGSTOP))
    zombie.wait_until_frozen()
    successor = installation.start_worker("successor")
    wait_until_shared(successor)
    load.wait_for_alarms()
    zombie.thaw()
    # Whoever is fenced ends at its next commit, and a supervisor would start it again.
    workers = {"zombie": zombie, "successor": successor}

    def supervise():
        for name, worker in workers.items():
            if worker.process.poll() is not None:
                assert (worker.process.returncode, "fenced" in worker.log.read_text()) == (1, True)
                workers[name] = installation.start_worker(name)

    wait_until(lambda: supervise() or all(worker.served() for worker in workers.values()))
    load.finish(meanwhile=supervise)

"""Workers join, drain and die under load, on real Kafka."""

import re

from tests.faults.installation import PARTITIONS, wait_until_shared
from tests.faults.study_load import StudyLoad, assert_disk_equals_changelog
from tests.support import wait_until


def wait_until_covered(*workers):
    """Until every partition has an owner and one warm standby."""

    def covered():
        states = [worker.get("/readyz").json() for worker in workers]
        standbys = sorted(number for state in states for number in state["standbys"])
        return standbys == [*range(PARTITIONS)] and not any(state["warming"] for state in states)

    wait_until_shared(*workers)
    wait_until(covered)


def assert_took_only_warm_partitions(worker, numbers):
    log = worker.log.read_text()
    for number in numbers:
        steps = re.findall(rf"partition {number}: (the standby has caught up|serving)", log)
        assert steps[-2:] == ["the standby has caught up", "serving"], log


def test_joining_draining_and_dying_change_no_result(installation):
    first = installation.start_worker("first")
    load = StudyLoad(installation)
    load.wait_for_alarms()

    second = installation.start_worker("second")
    wait_until_covered(first, second)
    assert_took_only_warm_partitions(second, second.served())
    assert first.log.read_text().count(": serving") == PARTITIONS  # those that stayed were not reopened
    assert 'headrace_worker_changelog_lag{partition="' in second.get("/metrics").text

    third = installation.start_worker("third")
    wait_until_covered(first, second, third)
    assert sorted(len(worker.served()) for worker in (first, second, third)) == [2, 3, 3]

    first.stop()
    wait_until_covered(second, third)
    second.kill()
    wait_until_shared(third)
    assert_took_only_warm_partitions(third, range(PARTITIONS))
    load.finish()
    third.stop()
    assert_disk_equals_changelog(installation, "third", range(PARTITIONS))


def test_a_worker_that_restarts_does_not_wait_for_its_old_session(installation):
    flags = ["--session-timeout-ms=80000"]  # longer than the test's patience
    worker = installation.start_worker("only", flags=flags)
    wait_until_shared(worker)
    worker.kill()
    wait_until_shared(installation.start_worker("only", flags=flags))

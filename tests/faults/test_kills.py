"""kill -9 loses nothing and repeats nothing."""

from signal import SIGKILL

import pytest

from tests.faults.installation import PARTITIONS, wait_until_shared
from tests.faults.study_load import StudyLoad, assert_disk_equals_changelog

both_disks = pytest.mark.parametrize("wipe", [False, True], ids=["disk kept", "disk wiped"])


@both_disks
def test_a_kill_at_each_step_of_a_commit(installation, wipe):
    load = StudyLoad(installation)
    for point in ("mid-envelope", "after-produce", "during-commit", "after-commit"):
        doomed = installation.start_worker("only", wipe=wipe, fault=(point, SIGKILL))
        assert doomed.process.wait(60) == -SIGKILL, doomed.log.read_text()
    worker = installation.start_worker("only", wipe=wipe)
    wait_until_shared(worker)
    load.finish()
    assert load.aborted_rows() > 0
    worker.stop()
    assert_disk_equals_changelog(installation, "only", range(PARTITIONS))


@both_disks
def test_a_kill_of_one_of_two_workers_under_load(installation, wipe):
    first, second = installation.start_worker("first"), installation.start_worker("second")
    load = StudyLoad(installation)
    wait_until_shared(first, second)
    load.wait_for_alarms()
    second.kill()
    wait_until_shared(first)
    second = installation.start_worker("second", wipe=wipe)
    wait_until_shared(first, second)
    load.finish()
    taken_back = second.served()
    second.stop()
    wait_until_shared(first)
    first.stop()
    assert len(taken_back) == PARTITIONS // 2
    assert_disk_equals_changelog(installation, "first", range(PARTITIONS))

"""kill -9 loses nothing and repeats nothing."""

from signal import SIGKILL

import pytest

from tests.faults.installation import PARTITIONS, wait_until_shared
from tests.faults.saboteur import COMMIT_POINTS
from tests.faults.study_load import StudyLoad, assert_disk_equals_changelog


@pytest.mark.parametrize("wipe", [False, True], ids=["disk kept", "disk wiped"])
def test_a_kill_at_each_step_of_a_commit(installation, wipe):
    load = StudyLoad(installation)
    for point in COMMIT_POINTS:
        doomed = installation.start_worker("only", wipe=wipe, fault=(point, SIGKILL))
        assert doomed.process.wait(60) == -SIGKILL, doomed.log.read_text()
    worker = installation.start_worker("only", wipe=wipe)
    wait_until_shared(worker)
    load.finish()
    assert load.aborted_rows() > 0
    worker.stop()
    assert_disk_equals_changelog(installation, "only", range(PARTITIONS))

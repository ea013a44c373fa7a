import json
import re
import signal
import socket
import stat

import pytest

from tests.commands.processes import READY, Background, Up, error_line, headrace
from tests.commands.study import STUDY, combined, send_part
from tests.support import free_port, wait_until


def test_the_study_goes_on_after_ctrl_c_and_a_new_start(tmp_path):
    with Up(tmp_path, "--kafka-port", free_port(), "--workers", 2, "--partitions", 4) as first:
        client = first.client_settings()
        assert stat.S_IMODE((tmp_path / "admin-key").stat().st_mode) == 0o600
        assert len(first.members("worker")) == 2
        assert not any(first.key in " ".join(process.cmdline()) for process in first.family())
        assert headrace("apply", STUDY, **client).returncode == 0
        send_part("before", "ABC", **client)
        send_part("across", "AB", **client)

        with Background("tail", "combined", "--from-start", **client) as tail:
            tail.expect("before")
            assert first.press_ctrl_c() == 0
            assert first.family() == []
            assert "Traceback" not in first.output

            with Up(tmp_path, "--kafka-port", free_port(), port=first.port) as second:
                assert second.client_settings() == client
                assert "partitions: 4" in second.output
                send_part("across", "C", **client)
                tail.expect("across")
                assert tail.press_ctrl_c() == 0
                second.process.terminate()
                assert second.wait() == 0
                assert second.family() == []

    followed = [json.loads(line)["row"] for line in tail.output.splitlines() if line.startswith("{")]
    assert followed == [combined("before"), combined("across")]


def test_dead_parts_are_restarted_and_kill_9_leaves_nothing(tmp_path):
    with Up(tmp_path, "--kafka-port", free_port(), "--partitions", 2, HEADRACE_SESSION_TIMEOUT_MS=6000) as up:
        client = up.client_settings()
        assert headrace("apply", STUDY, **client).returncode == 0
        send_part("t1", "AB", **client)
        for part in ("worker", "gateway", "kafka.Kafka"):
            (process,) = up.members(part)
            process.kill()
        send_part("t1", "C", **client)
        assert wait_until(lambda: up.rows("combined"), 120) == [combined("t1")]
        assert "Worker 1 was ended by signal 9; restarting" in up.output

        up.process.kill()
        wait_until(lambda: not up.family(), 20)


@pytest.mark.parametrize("starting", ["kafka.tools.StorageTool", "kafka.Kafka", "worker"])
def test_ctrl_c_during_start_up_leaves_nothing(tmp_path, starting):
    with Up(tmp_path, "--kafka-port", free_port()) as up:
        wait_until(lambda: up.members(starting))
        up.process.send_signal(signal.SIGINT)
        assert up.press_ctrl_c() in (0, -signal.SIGINT)  # the second one may come as Python is exiting
        assert up.family() == []
        assert "Traceback" not in up.output


@pytest.mark.parametrize(("taken", "other"), [("--port", "--kafka-port"), ("--kafka-port", "--port")])
def test_a_port_in_use_is_named(tmp_path, taken, other):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        line = error_line(headrace("up", "--data-dir", tmp_path, taken, port, other, free_port()))
    assert re.search(rf"\({taken},.*:{port}: Address already in use", line)


def test_two_run_side_by_side_but_not_in_one_folder(tmp_path, stack, kafka, topics):
    with Up(tmp_path, "--kafka", kafka, "--prefix", topics.prefix, "--partitions", 1) as up:
        up.expect(READY)
        assert up.get("/readyz") == stack.get("/readyz")
        assert "in use by another" in error_line(headrace("up", "--data-dir", tmp_path, "--port", free_port()))


def test_a_key_that_the_user_set_is_not_printed(stack):
    assert stack.key not in stack.output


def test_a_worker_that_cannot_start_ends_the_start(tmp_path, kafka, topics):
    (tmp_path / "worker-1").write_text("a file where its folder should be")
    with Up(tmp_path, "--kafka", kafka, "--prefix", topics.prefix, "--partitions", 1) as up:
        assert up.wait() == 1
        assert "headrace: worker 1 cannot start" in up.output
        assert up.family() == []


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        (["up", "--workers", 0], {}, "--workers"),
        (["up"], {"HEADRACE_KAFKA_PORT": "many"}, "--kafka-port"),
        (["up", "--prefix", "a b"], {}, "--prefix"),
        (["gateway"], {}, "HEADRACE_ADMIN_KEY"),
        (["tail", "combined"], {}, "HEADRACE_KEY"),
        (["send", "Orders"], {}, "give a stream and a file"),
        (["launch"], {}, "No such command"),
    ],
)
def test_a_mistake_is_one_line(arguments, settings, complaint):
    assert complaint in error_line(headrace(*arguments, **settings))

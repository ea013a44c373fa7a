import json
import subprocess
import sys

from tests.commands.processes import Background, error_line, headrace
from tests.commands.study import STUDY
from tests.support import free_port

DEMO = (sys.executable, "-m", "services.demo", STUDY)


def test_the_demo_shows_the_study_and_leaves_nothing(tmp_path):
    with Background(program=DEMO, cwd=tmp_path, HEADRACE_PORT=free_port(), HEADRACE_KAFKA_PORT=free_port()) as demo:
        demo.expect(r"combined +transactionId=\d{32} customerId=cust\d+ supplierId=supp\d+ latencyAC=\d+")
        demo.expect(r"latency, overall +minLatencyAC=\d+")
        demo.expect(r"latency by customer +customerId=")
        demo.expect(r"latency by supplier +supplierId=")
        demo.expect(r"ALARM: missing C +transactionId=\d{32}")
        demo.expect(r"console: http://127.0.0.1:\d+/ui#queries\?name=totals&key=\w+$")
        reply = subprocess.run(demo.expect(r"^curl .*")[0], shell=True, capture_output=True, check=True, timeout=60)
        assert len(json.loads(reply.stdout)["rows"]) == 3

        assert demo.press_ctrl_c() == 0
        assert demo.family() == []
        assert "Traceback" not in demo.output
    assert list((tmp_path / "build").iterdir()) == []  # so the next run starts afresh


def test_a_failed_start_is_one_line(tmp_path):
    port = free_port()
    assert "must differ" in error_line(
        headrace(program=DEMO, cwd=tmp_path, HEADRACE_PORT=port, HEADRACE_KAFKA_PORT=port)
    )

"""One complete transaction of the example study, sent with `headrace send`."""

from typing import Any

from tests.commands.processes import CHECKOUT, headrace, json_lines

STUDY = CHECKOUT / "examples" / "study.yaml"

_FIELDS = {
    "TxnEventA": {"timestamp": 100, "customerId": "ann"},
    "TxnEventB": {"timestamp": 130},
    "TxnEventC": {"timestamp": 170, "supplierId": "acme"},
}


def send_part(identity: str, hops: str, **options: Any) -> None:
    for stream in (f"TxnEvent{hop}" for hop in hops):
        sent = headrace(
            "send", stream, "-", stdin=json_lines([{"transactionId": identity, **_FIELDS[stream]}]), **options
        )
        assert (sent.returncode, sent.stdout) == (0, f"{stream}: 1 accepted, 0 rejected\n"), sent.stderr


def combined(identity: str) -> dict[str, object]:
    latencies = {"latencyAC": 70, "latencyBC": 40, "latencyAB": 30}
    return {"transactionId": identity, "customerId": "ann", "supplierId": "acme", **latencies}

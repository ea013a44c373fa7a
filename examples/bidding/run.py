"""From a sample of events to priced bids. It needs `headrace up`, and that command's key in HEADRACE_ADMIN_KEY."""

import argparse
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import numpy
import requests
import skl2onnx
import traffic
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ARCHIVE_PATIENCE_S = 60


class Headrace:
    """One app, through the command and over HTTP."""

    def __init__(self, url: str, key: str, app: str) -> None:
        self._url, self._key, self._app = url, key, app

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "services", *map(str, arguments)]  # which is `headrace`
        settings = {"HEADRACE_URL": self._url, "HEADRACE_KEY": self._key, "HEADRACE_APP": self._app}
        return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)

    def apply(self, definitions: dict[str, Any], file: Path) -> None:
        file.write_text(yaml.safe_dump(definitions, sort_keys=False))
        self.run("apply", file)

    def post(self, path: str, body: object) -> Any:
        headers = {"Authorization": f"Bearer {self._key}"}
        reply = requests.post(self._url + path, params={"appid": self._app}, headers=headers, json=body, timeout=60)
        reply.raise_for_status()
        return reply.json()


def discover(headrace: Headrace, sample: list[traffic.Event], folder: Path) -> dict[str, Any]:
    """Gives the app's definitions, with the three proposals that the analyst keeps."""
    (folder / "sample.json").write_text(json.dumps(sample))
    text = headrace.run("variables", "discover", folder / "sample.json").stdout
    (folder / "proposed.yaml").write_text(text)
    proposed = yaml.safe_load(text)["variables"]
    print(f"discovered {len(proposed)} variables in {len(sample)} events")
    definitions: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("app.yaml").read_text())
    definitions["variables"] |= {
        "section": proposed["view_page_section"],
        "seconds": proposed["view_page_seconds"],
        "position": proposed["bid_imp_0_banner_pos"] | {"event_type": None},  # an ad that was shown has it too
    }
    return definitions


def training_table(headrace: Headrace, archive: str, events: int, file: Path) -> None:
    """The archive is about a second behind."""
    deadline = time.monotonic() + ARCHIVE_PATIENCE_S
    while True:
        time.sleep(2)
        try:
            said = headrace.run("training-table", "clicks", "--rows", "every", "--archive", archive, "--output", file)
        except subprocess.CalledProcessError as error:
            said = error
        if f" from {events} events" in said.stderr:
            return print(said.stderr, end="")
        if time.monotonic() > deadline:
            sys.exit(f"the archive does not have the {events} events: {said.stderr}")


def train(table: Path, onnx_file: Path) -> None:
    rows = numpy.loadtxt(table, delimiter=",", skiprows=1, usecols=(2, 3, 4, 5), dtype=numpy.float32)
    inputs, clicked, split = rows[:, :-1], rows[:, -1].astype(int), len(rows) * 3 // 4
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(inputs[:split], clicked[:split])
    quality = roc_auc_score(clicked[split:], model.predict_proba(inputs[split:])[:, 1])
    print(f"trained on {split} rows; ROC AUC {quality:.2f} on the later {len(rows) - split}")
    onnx_file.write_bytes(skl2onnx.to_onnx(model, inputs[:1], options={"zipmap": False}).SerializeToString())


def bid(headrace: Headrace, user: str, sections: list[str]) -> None:
    now = time.time_ns() // 1_000_000
    headrace.post("/event", [traffic.page_view(user, now, section, 40) for section in sections])
    top, bottom = (each["scores"]["clicks"] for each in headrace.post("/v1/bids", traffic.bid_request(user)))
    print(f"bid for {user}: {top:.2f} at the top, {bottom:.2f} at the bottom")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--url", default="http://127.0.0.1:7070", help="the gateway")
    parser.add_argument("--archive", default="headrace-data/archive", help="its archive")
    parser.add_argument("--folder", type=Path, default=Path("build/bidding"), help="for the files that it makes")
    parser.add_argument("--users", type=int, default=1000, help="simulated visitors")
    flags = parser.parse_args()
    if not (key := os.environ.get("HEADRACE_ADMIN_KEY")):
        sys.exit("set HEADRACE_ADMIN_KEY to the key that `headrace up` printed")
    folder, app = flags.folder, f"shop-{uuid.uuid4().hex[:6]}"
    folder.mkdir(parents=True, exist_ok=True)
    headrace, events = Headrace(flags.url, key, app), traffic.history(flags.users, time.time_ns() // 1_000_000)

    definitions = discover(headrace, [*events[:1000], traffic.bid_request("somebody")], folder)
    headrace.apply(definitions, folder / "app.yaml")
    for start in range(0, len(events), 5000):
        headrace.post("/event", events[start : start + 5000])
    print(f"sent {len(events)} events to the app {app}")

    training_table(headrace, flags.archive, len(events), folder / "table.csv")
    train(folder / "table.csv", folder / "clicks.onnx")
    definitions["models"]["clicks"] |= {"onnx": "clicks.onnx", "used": True}
    headrace.apply(definitions, folder / "app.yaml")

    bid(headrace, "cook", ["cooking", "cooking", "news"])
    bid(headrace, "fan", ["sport"] * 6)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.stderr.strip())

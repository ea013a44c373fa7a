import shutil
import subprocess
import sys

import requests

from tests.commands.processes import CHECKOUT, Up, headrace
from tests.commands.study import STUDY, combined, send_part
from tests.support import free_port, wait_until


def test_a_wheel_installed_elsewhere_runs_the_study(tmp_path):
    """In a new environment, so that a missing data file or an undeclared dependency shows."""
    source, venv, elsewhere = tmp_path / "source", tmp_path / "venv", tmp_path / "elsewhere"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "build", "headrace-data", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    wheels = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", "-c", CHECKOUT / "constraints.txt", *wheels], check=True)

    # A user's own package of the same name must not be taken for ours.
    (elsewhere / "services").mkdir(parents=True)
    (elsewhere / "services" / "__init__.py").write_text("raise SystemExit('the wrong package')")
    installed = {"program": [venv / "bin" / "headrace"], "cwd": elsewhere}
    with Up(tmp_path / "data", "--kafka-port", free_port(), **installed) as up:
        client = up.client_settings()
        assert headrace("apply", STUDY, **installed, **client).returncode == 0
        send_part("t1", "CAB", **installed, **client)
        assert wait_until(lambda: up.rows("combined")) == [combined("t1")]
        files = {file.name for file in (CHECKOUT / "services/console/static").iterdir()} - {"index.html"}
        for name in ("", "vue.js", "chartjs.js", *files):
            assert requests.get(f"{up.url}/ui/{name}", timeout=30).status_code == 200, name
        assert up.press_ctrl_c() == 0

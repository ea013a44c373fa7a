"""Each role runs with the command and the environment that the chart renders."""

import base64
import re
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import requests
import yaml

from tests.commands.processes import CHECKOUT, Background
from tests.deploy.helm import pods, rendered
from tests.support import free_port, wait_until

ROLES = ("gateway", "worker", "archiver")


def started(pod, secrets, root):
    """Does a kubelet's part: the pod's address is loopback, and its mounts are folders under the root."""
    (container,) = pod["spec"]["containers"]
    fields = {"status.podIP": "127.0.0.1", "metadata.name": f"{container['name']}-0"}
    mounts = tuple(mount["mountPath"] for mount in container["volumeMounts"])
    settings = {}
    for variable in container["env"]:
        match variable:
            case {"value": value}:
                settings[variable["name"]] = f"{root}{value}" if value.startswith(mounts) else value
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                settings[variable["name"]] = fields[path]
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                settings[variable["name"]] = secrets[name][key]
    command, *arguments = container["command"]
    return Background(*arguments, program=[Path(sys.executable).with_name(command)], cwd=root, **settings)


def test_the_rendered_roles_pass_their_probes_and_serve_a_query(kafka, topics, tmp_path):
    ports = {role: free_port() for role in ROLES}
    values = {role: {"port": port} for role, port in ports.items()}
    values |= {"kafka": {"bootstrap": kafka, "prefix": topics.prefix, "partitions": 2}, "listenAddress": "127.0.0.1"}
    values["norikra"] = {"enabled": True, "port": free_port(), "httpPort": free_port()}
    values["gateway"]["tlsSecret"] = "tls"
    objects = rendered(values)
    key = base64.b64decode(objects["Secret", "shop-headrace-admin"]["data"]["admin-key"]).decode()
    (tls := tmp_path / "etc/headrace/tls").mkdir(parents=True)
    request = [
        "-subj",
        "/CN=gateway",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        "tls.key",
        "-out",
        "tls.crt",
    ]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa", "-nodes", *request], cwd=tls, check=True)
    http = requests.Session()
    http.trust_env, http.verify, http.headers["Authorization"] = False, str(tls / "tls.crt"), f"Bearer {key}"

    def passes(role, probe):
        asked = pods(objects)[role]["spec"]["containers"][0][probe]["httpGet"]
        with suppress(requests.ConnectionError):
            return http.get(f"{asked['scheme'].lower()}://127.0.0.1:{ports[role]}{asked['path']}").ok

    with ExitStack() as stack:
        secrets = {"shop-headrace-admin": {"admin-key": key}}
        running = [stack.enter_context(started(pod, secrets, tmp_path)) for pod in pods(objects).values()]
        probes = ("startupProbe", "livenessProbe", "readinessProbe")
        wait_until(lambda: all(passes(role, probe) for role in ROLES for probe in probes), 120)
        url = f"https://127.0.0.1:{ports['gateway']}/v1"
        http.put(f"{url}/queries/q", json={"epl": "select n from S"}).raise_for_status()
        by_name = {"Host": "shop-headrace-norikra.default.svc"}
        sending = {"target": "S", "events": [{"n": 1}]}
        http.post(
            f"http://127.0.0.1:{values['norikra']['httpPort']}/api/send", json=sending, headers=by_name
        ).raise_for_status()
        wait_until(lambda: [each["row"] for each in http.get(f"{url}/queries/q/results").json()["rows"]] == [{"n": 1}])
        for role in running:
            role.process.terminate()
        assert [role.wait() for role in running] == [0, 0, 0]
    assert any('"n":1' in file.read_text() for file in (tmp_path / "var/lib/headrace/archive").rglob("*.txt"))
    assert any((tmp_path / "var/lib/headrace/state").iterdir())


def test_compose_sets_only_real_settings_and_publishes_only_on_loopback():
    services = yaml.safe_load((CHECKOUT / "deploy/compose.yaml").read_text())["services"]
    known = set(re.findall(r"HEADRACE_\w+", (CHECKOUT / "docs/settings.md").read_text()))
    assert {name for role in ROLES for name in services[role]["environment"]} <= known
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", ()))
    scraped = yaml.safe_load((CHECKOUT / "deploy/prometheus/prometheus.yaml").read_text())["scrape_configs"]
    assert {job["dns_sd_configs"][0]["names"][0] for job in scraped} == set(ROLES)

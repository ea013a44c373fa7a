"""Renders the chart, and runs a Kubernetes API server to install it on."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
import requests
import yaml

from services.child import Child
from tests.commands.processes import CHECKOUT
from tests.support import free_port, wait_until

CHART = CHECKOUT / "deploy/helm/headrace"
STRIMZI = yaml.safe_load((CHART / "values-strimzi.yaml").read_text())


def program(name):
    path = shutil.which(name, path=f"{CHECKOUT}/build/kubernetes/bin{os.pathsep}{os.environ['PATH']}")
    return path or pytest.skip(f"{name} is not installed; .ci/run gets it from conda-forge")


def helm(*arguments, values):
    command = [program("helm"), *map(str, arguments), "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, timeout=120)


def rendered(values):
    """By kind and name."""
    outcome = helm("template", "shop", CHART, "--kube-version", "1.33.0", values=values)
    assert outcome.returncode == 0, outcome.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(outcome.stdout) if each}


def pods(objects):
    templates = (
        each["spec"]["template"] for (kind, _), each in objects.items() if kind in ("Deployment", "StatefulSet")
    )
    return {template["spec"]["containers"][0]["name"]: template for template in templates}


class ApiServer(requests.Session):
    def __init__(self, folder, port, token):
        super().__init__()
        self.url = f"https://127.0.0.1:{port}"
        self.trust_env, self.verify = False, str(folder / "apiserver.crt")
        self.headers["Authorization"] = f"Bearer {token}"
        self.helm_flags = ["--kube-apiserver", self.url, "--kube-token", token, "--kube-ca-file", self.verify]
        self.helm_flags += ["--kubeconfig", os.devnull]

    def is_ready(self):
        with suppress(OSError):
            return self.get(f"{self.url}/readyz", timeout=5).ok


@contextmanager
def api_server(folder):
    """With no nodes or controllers, so it checks and stores objects but starts no pod."""
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, key = free_port(), os.urandom(16).hex(), folder / "accounts.key"
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", "--unsafe-no-fsync", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
    server = [program("kube-apiserver"), f"--etcd-servers={client}", f"--cert-dir={folder}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--token-auth-file={folder}/tokens", "--disable-admission-plugins=ServiceAccount"]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))
        for command in (etcd, server):
            stack.callback(Child(command, stdout=log, stderr=log).stop, patience=0)
        api = stack.enter_context(ApiServer(folder, port, token))
        wait_until(api.is_ready, 180)
        yield api

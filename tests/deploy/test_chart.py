"""What the chart renders, and what a real API server says to it."""

import json

import pytest
import yaml

from tests.commands.processes import CHECKOUT
from tests.deploy.helm import CHART, STRIMZI, api_server, helm, pods, rendered
from tests.security.acls import as_constant, documented_acls

PLAIN = {"kafka": {"bootstrap": "kafka:9092"}}
SECURED = {
    "kafka": {"bootstrap": "kafka:9093", "protocol": "SSL", "caSecret": "ca"},
    "gateway": {"tlsSecret": "tls", "kafkaSecret": "gateway", "env": [{"name": "HEADRACE_LINGER_MS", "value": "9"}]},
    "norikra": {"enabled": True},
    "networkPolicy": {"norikraFrom": [{"podSelector": {"matchLabels": {"app": "fluentd"}}}]},
    "monitoring": {"dashboards": True},
}
WITH_OPERATORS = STRIMZI | {"autoscaling": {"enabled": True}, "monitoring": {"serviceMonitor": True, "alerts": True}}
_GROUPS = {"v1": "api/v1"}


@pytest.mark.parametrize("values", [PLAIN, SECURED, WITH_OPERATORS])
def test_it_lints_and_sets_only_real_settings_from_mounted_files(values):
    assert helm("lint", "--strict", "--kube-version", "1.33.0", CHART, values=values).returncode == 0
    settings = (CHECKOUT / "docs/settings.md").read_text()
    for pod in pods(rendered(values)).values():
        (container,) = pod["spec"]["containers"]
        mounts = tuple(f"{mount['mountPath']}/" for mount in container["volumeMounts"])
        for variable in container["env"]:
            assert f"`{variable['name']}`" in settings
            assert not variable.get("value", "").startswith("/") or variable["value"].startswith(mounts)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "set kafka.bootstrap"),
        (PLAIN | {"autoscaling": {"enabled": True, "minReplicas": 0}}, "minReplicas"),
        (PLAIN | {"archiver": {"replicas": 2}}, "several archivers need archiver.url"),
        (PLAIN | {"worker": {"kafkaSecret": "worker"}}, "another kafka.protocol"),
        ({"kafka": {"bootstrap": "kafka:9093", "protocol": "SASL_SSL"}}, "kafkaUser"),
    ],
)
def test_values_that_cannot_work_are_refused(values, message):
    outcome = helm("template", "shop", CHART, "--kube-version", "1.33.0", values=values)
    assert outcome.returncode != 0
    assert message in outcome.stderr


def test_operators_get_the_documented_acls_the_alerts_and_the_lag():
    objects = rendered(WITH_OPERATORS)
    for role in ("gateway", "worker", "archiver"):
        acls = {
            (
                as_constant(resource["type"]),
                resource["name"] + "*" * (resource["patternType"] == "prefix"),
                as_constant(op),
            )
            for acl in objects["KafkaUser", f"shop-headrace-{role}"]["spec"]["authorization"]["acls"]
            for resource in [acl["resource"]]
            for op in acl["operations"]
        }
        assert acls == set(documented_acls(role))
        selected = objects["ServiceMonitor", f"shop-headrace-{role}"]["spec"]["selector"]["matchLabels"]
        assert selected.items() <= objects["Service", f"shop-headrace-{role}"]["metadata"]["labels"].items()
    alerts = yaml.safe_load((CHECKOUT / "deploy/prometheus/alerts.yaml").read_text())
    assert objects["PrometheusRule", "shop-headrace"]["spec"] == alerts
    scaler = objects["ScaledObject", "shop-headrace-worker"]["spec"]
    assert "replicas" not in objects["StatefulSet", scaler["scaleTargetRef"]["name"]]["spec"]
    trigger = scaler["triggers"][0]["metadata"]
    assert (trigger["topic"], trigger["consumerGroup"]) == ("headrace.events", "headrace.workers")


def test_a_real_api_server_takes_it_under_the_restricted_pod_standard(tmp_path):
    objects = rendered(SECURED)
    dashboards = objects["ConfigMap", "shop-headrace-dashboards"]["data"].values()
    assert len({json.loads(text)["uid"] for text in dashboards}) == 4
    with api_server(tmp_path) as api:

        def try_to_create(thing):
            version, kind = thing["apiVersion"], thing["kind"].lower()
            plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
            url = f"{api.url}/{_GROUPS.get(version, f'apis/{version}')}/namespaces/shop/{plural}"
            return api.post(url, json=thing, params={"dryRun": "All", "fieldValidation": "Strict"})

        namespace = {"name": "shop", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        api.post(f"{api.url}/api/v1/namespaces", json={"metadata": namespace}).raise_for_status()
        for thing in objects.values():
            assert (reply := try_to_create(thing)).ok, reply.text
        for role, template in pods(objects).items():
            template["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": role}, "spec": template["spec"]}
            assert (reply := try_to_create(pod)).ok, reply.text
        del pod["spec"]["securityContext"]
        assert try_to_create(pod).status_code == 403

        keys = []
        for values in (PLAIN, SECURED):
            outcome = helm("upgrade", "--install", "shop", CHART, "-n", "shop", *api.helm_flags, values=values)
            assert outcome.returncode == 0, outcome.stderr
            keys.append(api.get(f"{api.url}/api/v1/namespaces/shop/secrets/shop-headrace-admin").json()["data"])
        assert keys[0] == keys[1]

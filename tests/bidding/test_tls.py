import json
import subprocess

import pytest
import requests

from schemas.errors import Refusal
from services.failure import Failure
from services.tls import server_context
from tests.bidding.samples import event
from tests.commands.processes import READY, Up, error_line, headrace
from tests.security.broker import Authority


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls") / "authority")


@pytest.fixture(scope="module")
def pem(authority):
    return authority.issue("gateway")


def test_up_and_the_commands_speak_tls_1_2_or_later_and_nothing_else(kafka, topics, authority, pem, tmp_path):
    (certificate, key), ca = pem, authority.certificate
    flags = [
        "--kafka",
        kafka,
        "--prefix",
        topics.prefix,
        "--partitions",
        1,
        "--tls-cert",
        certificate,
        "--tls-key",
        key,
    ]
    with Up(tmp_path, *flags) as up, requests.Session() as session:
        session.trust_env = False
        url = up.expect(READY)[1]
        assert url == f"https://127.0.0.1:{up.port}"
        sending = ["send", "activity", "-", "--url", url, "--key", up.key]
        assert headrace(*sending, stdin=json.dumps(event(1)), HEADRACE_TLS_CA=ca).returncode == 0
        assert "no secure connection" in error_line(headrace(*sending, stdin="{}"))
        misnamed = {"HEADRACE_URL": f"https://localhost:{up.port}", "HEADRACE_ADMIN_KEY": up.key, "HEADRACE_TLS_CA": ca}
        complaint = error_line(headrace("accesskey", "delete", "the-doomed-key", **misnamed))
        assert "Hostname mismatch" in complaint
        assert "the-doomed-key" not in complaint
        reply = session.post(f"{url}/event?accessKey={up.key}", json=[event(1, client_id=1)], verify=ca)
        assert reply.json() == [{"userId": 1, "scores": []}]
        with pytest.raises(requests.ConnectionError):
            session.get(f"{up.url}/healthz")
        for version, accepted in (("-tls1_1", False), ("-tls1_2", True)):
            client = ["openssl", "s_client", "-connect", f"127.0.0.1:{up.port}", "-cipher", "DEFAULT@SECLEVEL=0"]
            assert (subprocess.run([*client, version], input=b"", capture_output=True).returncode == 0) == accepted
        assert "Traceback" not in up.output


def test_a_missing_half_is_named(pem):
    certificate, key = pem
    with pytest.raises(Refusal, match="private key in"):
        server_context(certificate, None)
    with pytest.raises(Failure, match="needs --tls-cert"):
        server_context(None, key)

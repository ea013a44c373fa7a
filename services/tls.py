"""The gateway's certificate, and whom the commands trust."""

import os
import ssl
from pathlib import Path

from schemas.kafka_security import load_identity
from services.failure import Failure

TRUST_SETTINGS = ("HEADRACE_TLS_CA", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def server_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    """None without a certificate. The key may be in the certificate's file."""
    if certificate is None:
        if key is not None:
            raise Failure("--tls-key needs --tls-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    load_identity(context, certificate, key)
    return context


def unchecked_context() -> ssl.SSLContext:
    """Only for probing a process of our own with no secret: its certificate need not name this machine."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def trusted_certificates() -> str | bool:
    """The file that a setting names, or True for the public authorities."""
    for setting in TRUST_SETTINGS:
        if path := os.environ.get(setting):
            if not Path(path).exists():
                raise Failure(f"{setting} names {path}, which does not exist")
            return path
    return True

"""The flags of every command that talks to Kafka."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from schemas.kafka_security import KafkaProtocol, KafkaSecurity, Login, Mechanism, Tls
from services.arguments.common import flag
from services.failure import Failure

PASSWORD_SETTING = "HEADRACE_KAFKA_PASSWORD"  # it has no flag, since any user can read a command line

Outcome = TypeVar("Outcome")


def _flag(name: str, description: str, **rules: Any) -> Any:
    return flag(f"kafka-{name}", description, rich_help_panel="Kafka security", **rules)


def _file(name: str, description: str) -> Any:
    return _flag(name, description, exists=True, dir_okay=False)


def _security(
    *,
    kafka_protocol: Annotated[
        KafkaProtocol | None, _flag("protocol", "Default: SASL_SSL with a user, SSL with a CA or a certificate.")
    ] = None,
    kafka_ca: Annotated[Path | None, _file("ca", "The brokers' authority, as PEM (else the system's).")] = None,
    kafka_cert: Annotated[Path | None, _file("cert", "A PEM certificate chain, for mutual TLS.")] = None,
    kafka_key: Annotated[Path | None, _file("key", "Its private key, if that is in another file.")] = None,
    kafka_mechanism: Annotated[Mechanism, _flag("mechanism", "How the user logs in.")] = "SCRAM-SHA-512",
    kafka_user: Annotated[str | None, _flag("user", "The SASL user.")] = None,
    kafka_password_file: Annotated[
        Path | None, _file("password-file", f"Holds the user's password (else {PASSWORD_SETTING}).")
    ] = None,
) -> KafkaSecurity:
    if kafka_key and not kafka_cert:
        raise Failure("--kafka-key needs --kafka-cert")
    login = _login(kafka_mechanism, kafka_user, kafka_password_file)
    has_files = bool(kafka_ca or kafka_cert)
    encrypted = kafka_protocol.endswith("SSL") if kafka_protocol else has_files or login is not None
    if has_files and not encrypted:
        raise Failure(f"--kafka-protocol {kafka_protocol} is not encrypted, so it takes no --kafka-ca or --kafka-cert")
    security = KafkaSecurity(Tls(kafka_ca, kafka_cert, kafka_key) if encrypted else None, login)
    if kafka_protocol not in (None, security.protocol):
        raise Failure(f"--kafka-protocol {kafka_protocol} {'takes no' if login else 'needs'} --kafka-user")
    if security.tls:
        security.tls.context()  # a bad file fails here, before anything starts
    return security


def _login(mechanism: Mechanism, user: str | None, password_file: Path | None) -> Login | None:
    try:
        password = password_file.read_text("utf-8-sig") if password_file else os.environ.get(PASSWORD_SETTING, "")
    except UnicodeDecodeError:
        raise Failure(f"{password_file} is not UTF-8 text") from None
    password = password.rstrip("\r\n")
    if user and not password:
        raise Failure(f"--kafka-user needs a password, in --kafka-password-file or {PASSWORD_SETTING}")
    if password and not user:
        raise Failure("a Kafka password needs --kafka-user")
    return Login(mechanism, user, password) if user else None


def with_kafka_security(command: Callable[..., Outcome]) -> Callable[..., Outcome]:
    """Gives a command the flags of `_security`, in place of its parameter `security`."""
    flags, own = inspect.signature(_security).parameters, inspect.signature(command)

    @functools.wraps(command)
    def run(**arguments: Any) -> Outcome:
        security = _security(**{name: arguments.pop(name) for name in flags})
        return command(security=security, **arguments)

    kept = [parameter for name, parameter in own.parameters.items() if name != "security"]
    run.__signature__ = own.replace(parameters=[*kept, *flags.values()])  # type: ignore[attr-defined]
    return run


def as_environment(security: KafkaSecurity) -> dict[str, str]:
    """For a child process. An empty value hides one that it would inherit."""
    settings: dict[str, object] = {"PROTOCOL": security.protocol}
    if tls := security.tls:
        settings |= {"CA": tls.ca, "CERT": tls.certificate, "KEY": tls.key}
    if login := security.login:
        settings |= {"MECHANISM": login.mechanism, "USER": login.user, "PASSWORD": login.password, "PASSWORD_FILE": ""}
    return {f"HEADRACE_KAFKA_{name}": str(value or "") for name, value in settings.items()}

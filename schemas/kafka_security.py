"""How an installation proves itself to Kafka, and whom it takes for Kafka."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NoReturn

from schemas.errors import Refusal

KafkaProtocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@dataclass(frozen=True)
class Login:
    mechanism: Mechanism
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Tls:
    ca: Path | None = None  # None for the system's authorities
    certificate: Path | None = None
    key: Path | None = None  # None if it is in the certificate's file

    def context(self) -> ssl.SSLContext:
        """Verifies the broker's certificate and host name. Raises `Refusal` for a file that is of no use."""
        # Not the default context, which from Python 3.13 refuses certificates that the other Kafka client accepts.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca is None:
            context.load_default_certs()
        else:
            try:
                context.load_verify_locations(self.ca)
            except OSError as error:
                raise Refusal(f"no PEM certificate in {self.ca}: {error.strerror}") from None
        if self.certificate is not None:
            load_identity(context, self.certificate, self.key)
        return context


@dataclass(frozen=True)
class KafkaSecurity:
    tls: Tls | None = None
    login: Login | None = None

    @property
    def protocol(self) -> KafkaProtocol:
        if self.login:
            return "SASL_SSL" if self.tls else "SASL_PLAINTEXT"
        return "SSL" if self.tls else "PLAINTEXT"

    def client_config(self) -> dict[str, str]:
        """As confluent-kafka names them."""
        settings: dict[str, object] = {"security.protocol": self.protocol}
        if self.tls:
            settings |= {
                "ssl.endpoint.identification.algorithm": "https",
                "ssl.ca.location": self.tls.ca,
                "ssl.certificate.location": self.tls.certificate,
                "ssl.key.location": self.tls.key or self.tls.certificate,
            }
        if self.login:
            settings |= {
                "sasl.mechanism": self.login.mechanism,
                "sasl.username": self.login.user,
                "sasl.password": self.login.password,
            }
        return {name: str(value) for name, value in settings.items() if value is not None}


def load_identity(context: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    def refuse_password() -> NoReturn:
        raise Refusal(f"the TLS key in {key or certificate} is encrypted; give one without a password")

    try:
        context.load_cert_chain(certificate, key, refuse_password)
    except OSError as error:
        files = f"{certificate} and {key}" if key else certificate
        raise Refusal(f"no PEM certificate with its private key in {files}: {error.strerror}") from None

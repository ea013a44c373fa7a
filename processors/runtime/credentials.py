"""The Kafka security settings, as Faust takes them."""

from faust.auth import Credentials, SASLCredentials, SSLCredentials

from schemas.kafka_security import KafkaSecurity


def faust_credentials(security: KafkaSecurity) -> Credentials | None:
    context = security.tls.context() if security.tls else None
    if login := security.login:
        return SASLCredentials(
            username=login.user, password=login.password, mechanism=login.mechanism, ssl_context=context
        )
    return SSLCredentials(context) if context else None

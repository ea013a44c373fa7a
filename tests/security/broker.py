"""One real broker with a listener for each protocol, and an authorizer that denies whatever no ACL allows."""

import subprocess
import uuid

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from services.local_kafka import LocalKafka
from services.ports import free_ports
from tests.support import wait_until

# With characters that a shell, a properties file or SCRAM's own syntax would treat specially.
PASSWORD = f"pass, ={uuid.uuid4().hex} $é"
PLAIN_USER, PLAIN_PASSWORD = "plain", uuid.uuid4().hex
_PROTOCOLS = {
    "PLAINTEXT": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_SSL",
    "BARE": "SASL_PLAINTEXT",
}


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self._folder = folder
        self.certificate, self._key = self._make("authority")

    def issue(self, name):
        """A certificate and its key, good for 127.0.0.1 and not for localhost."""
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, "-CA", self.certificate, "-CAkey", self._key, *extensions)

    def issue_in_one_file(self, name):
        certificate, key = self.issue(name)
        certificate.write_text(key.read_text() + certificate.read_text())
        return certificate

    def _make(self, name, *more):
        certificate, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        making = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        subprocess.run([*making.split(), *more, "-out", certificate, "-keyout", key], check=True, capture_output=True)
        return certificate, key


class SecuredKafka(LocalKafka):
    """Whoever shows no name is a superuser. That is the tests themselves, on `bootstrap`."""

    def __init__(self, folder):
        self.authority = Authority(folder / "authority")
        self.ports = dict(zip(_PROTOCOLS, free_ports(len(_PROTOCOLS)), strict=True))
        listeners = ",".join(f"{name}://{self.address(name)}" for name in _PROTOCOLS)
        settings = {
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, _PROTOCOLS.items())),
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.authority.issue_in_one_file("broker"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/,DEFAULT",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.bare.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        }
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        plain = (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{PLAIN_USER}="{PLAIN_PASSWORD}";'
        )
        modules = {"sasl.plain": plain, "sasl.scram-sha-256": scram, "sasl.scram-sha-512": scram}
        for name, module in (modules | {"bare.scram-sha-512": scram}).items():
            settings[f"listener.name.{name}.sasl.jaas.config"] = module
        super().__init__(folder / "kafka", self.ports["PLAINTEXT"], settings)

    def start(self):
        super().start()
        self.admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 2})

    def address(self, listener, host="127.0.0.1"):
        return f"{host}:{self.ports[listener]}"

    def add_user(self, name):
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            entry = UserScramCredentialUpsertion(name, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            self.admin.alter_user_scram_credentials([entry])[name].result()

    def allow(self, user, rules):
        """Each rule is a kind of resource, a name that is a prefix if it ends in `*`, and an operation."""
        bindings = [
            AclBinding(
                ResourceType[kind],
                name.removesuffix("*"),
                ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
                f"User:{user}",
                "*",
                AclOperation[operation],
                AclPermissionType.ALLOW,
            )
            for kind, name, operation in rules
        ]
        for creation in self.admin.create_acls(bindings).values():
            creation.result()
        every = AclBindingFilter(
            ResourceType.ANY, None, ResourcePatternType.ANY, None, None, AclOperation.ANY, AclPermissionType.ANY
        )
        wait_until(lambda: set(bindings) <= set(self.admin.describe_acls(every).result()))

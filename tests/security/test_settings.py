import pytest
import typer
from typer.testing import CliRunner

from schemas.errors import Refusal
from services.arguments import all_commands
from services.arguments.kafka_security import with_kafka_security
from services.failure import Failure
from tests.security.broker import Authority

LOGIN = {"HEADRACE_KAFKA_USER": "u", "HEADRACE_KAFKA_PASSWORD": "the-password"}


def security_from(*flags, **variables):
    command, given = typer.Typer(), []
    command.command()(with_kafka_security(lambda security: given.append(security)))
    CliRunner().invoke(command, list(map(str, flags)), env=variables, catch_exceptions=False)
    return given[0]


def test_a_password_travels_encrypted_unless_told_otherwise(tmp_path):
    assert security_from().protocol == "PLAINTEXT"
    assert security_from("--kafka-ca", Authority(tmp_path / "ca").certificate).protocol == "SSL"
    assert security_from(**LOGIN).protocol == "SASL_SSL"
    assert security_from("--kafka-protocol", "SASL_PLAINTEXT", **LOGIN).protocol == "SASL_PLAINTEXT"
    assert "the-password" not in repr(security_from(**LOGIN))


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--kafka-user", "u"], {}, "needs a password"),
        ([], {"HEADRACE_KAFKA_PASSWORD": "p"}, "needs --kafka-user"),
        (["--kafka-protocol", "SASL_SSL"], {}, "SASL_SSL needs --kafka-user"),
        (["--kafka-protocol", "SSL"], LOGIN, "SSL takes no --kafka-user"),
        (["--kafka-protocol", "PLAINTEXT", "--kafka-ca", __file__], {}, "not encrypted"),
        (["--kafka-key", __file__], {}, "needs --kafka-cert"),
        (["--kafka-ca", __file__], {}, "no PEM certificate in"),
        (["--kafka-cert", __file__], {}, "no PEM certificate with its private key"),
    ],
)
def test_settings_that_do_not_fit_together(flags, variables, message):
    with pytest.raises((Failure, Refusal), match=message):
        security_from(*flags, **variables)


def test_every_command_that_names_a_kafka_has_the_settings():
    def flags_of(command):
        yield command.name, {flag for parameter in command.params for flag in parameter.opts}
        for inner in getattr(command, "commands", {}).values():
            yield from flags_of(inner)

    every = list(flags_of(typer.main.get_command(all_commands())))
    secured = [name for name, flags in every if "--kafka-password-file" in flags]
    assert "worker" in secured
    assert [name for name, flags in every if "--kafka" in flags] == secured

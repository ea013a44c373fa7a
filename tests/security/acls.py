"""The ACLs as the manual gives them."""

import re

from tests.commands.processes import CHECKOUT


def documented_acls(role, prefix="headrace"):
    """As `SecuredKafka.allow` takes them."""
    page = (CHECKOUT / "docs" / "security.md").read_text()
    rows = re.findall(rf"^\| {re.escape(role)} \| (.+) \| (.+) \| (.+) \|$", page, re.MULTILINE)
    assert rows
    return [
        (as_constant(kind), name.replace("headrace", prefix), as_constant(operation))
        for kind, names, operations in rows
        for name in re.findall("`(.+?)`", names)
        for operation in operations.split(", ")
    ]


def as_constant(words):
    return re.sub(" |(?<=[a-z])(?=[A-Z])", "_", words).upper()

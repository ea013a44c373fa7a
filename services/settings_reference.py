"""Prints docs/settings.md, from the commands' own definitions. `make settings` writes it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

import typer

from services.admin_key import ADMIN_KEY_SETTING
from services.arguments import all_commands
from services.arguments.kafka_security import PASSWORD_SETTING
from services.kafka_jars import REPOSITORY_SETTING
from services.tls import TRUST_SETTINGS

_SHARED_BY = 3  # a flag of this many commands is described once
_INTRODUCTION = """# Settings

<!-- `make settings` writes this page from services/arguments/. -->

A flag wins over its environment variable, and that over the default. The variable of a switch takes `true` or `false`.
That of a repeatable flag takes values separated by spaces."""

VARIABLES_WITHOUT_FLAGS = {
    ADMIN_KEY_SETTING: "The key with every right. `gateway` needs it; `up` makes one if it is unset.",
    PASSWORD_SETTING: "The password of `--kafka-user`.",
    TRUST_SETTINGS[0]: "A PEM file of the authorities that commands trust for an `https` gateway. "
    f"Without it, the first that is set of {', '.join(f'`{name}`' for name in TRUST_SETTINGS[1:])}.",
    REPOSITORY_SETTING: "A Maven mirror, from which `up` fetches its local Kafka.",
    "JAVA_HOME": "The Java that runs that Kafka.",
}


class _Row(NamedTuple):
    flag: str
    variable: str
    default: str
    meaning: str


def reference() -> str:
    commands = dict(sorted(_leaves("headrace", typer.main.get_command(all_commands()))))
    rows = {name: [_row(each) for each in command.params if not each.hidden] for name, command in commands.items()}
    uses = Counter(row for own in rows.values() for row in own if row.flag.startswith("`-"))
    shared: dict[str, _Row] = {}
    for row, count in uses.most_common():
        if count >= _SHARED_BY:
            shared.setdefault(row.flag, row)
    variables = [(f"`{name}`", meaning) for name, meaning in VARIABLES_WITHOUT_FLAGS.items()]
    blocks = [_INTRODUCTION, "## Variables without a flag", _table(["Variable", "Meaning"], variables)]
    blocks += ["## Shared flags", _flag_table(sorted(shared.values()))]
    for name, command in commands.items():
        blocks += [f"## {name}", " ".join(command.help.split())]
        if own := [row for row in rows[name] if row not in shared.values()]:
            blocks.append(_flag_table(own))
        if common := [row.flag for row in rows[name] if row not in own]:
            blocks.append(f"[Shared flags](#shared-flags): {', '.join(common)}.")
    return "\n\n".join(blocks) + "\n"


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    children = getattr(command, "commands", {})
    if not children or command.invoke_without_command:
        yield name, command
    for child_name, child in children.items():
        if not child.hidden:
            yield from _leaves(f"{name} {child_name}", child)


def _row(parameter: Any) -> _Row:
    is_flag = parameter.opts[0].startswith("-")
    names = [*parameter.opts, *parameter.secondary_opts] if is_flag else [parameter.name.upper()]
    variables = [parameter.envvar] if isinstance(parameter.envvar, str) else parameter.envvar or []
    if parameter.required or parameter.default is False:
        default = "required" if parameter.required else "off"
    else:
        default = "" if parameter.default in (None, "") else _code([parameter.default])
    meaning = " ".join(filter(None, [parameter.help, _allowed(parameter)]))
    return _Row(_code(names), _code(variables), default, meaning)


def _allowed(parameter: Any) -> str:
    kind = parameter.type_descriptor.annotation
    if get_origin(kind) is Literal:
        return f"One of {_code(get_args(kind))}."
    if parameter.min is None:
        return f"Its form is `{parameter.metavar}`." if "=" in (parameter.metavar or "") else ""
    return f"At least {parameter.min}." if parameter.max is None else f"From {parameter.min} to {parameter.max}."


def _code(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _flag_table(rows: Iterable[_Row]) -> str:
    return _table([name.capitalize() for name in _Row._fields], rows)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


if __name__ == "__main__":
    print(reference(), end="")

"""The flags that say how `run` and `send` read a file."""

from typing import Annotated

import typer

from services.arguments.common import flag
from services.files import options


def _separator(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or text in '"\r\n':
        raise typer.BadParameter("it has to be one character, or `tab`")
    return text


TimeFormat = Annotated[
    options.TimeFormat | None, flag("time-format", "The time field's unit or date order, where its values do not tell.")
]
TimeZone = Annotated[str, flag("time-zone", "Of times that name none, as in Europe/Berlin.")]
Encoding = Annotated[str | None, flag("encoding", "If not UTF-8, UTF-16 or UTF-32, as in cp1252.")]
Separator = Annotated[
    str | None,
    flag("separator", "Of CSV cells, if not a comma, semicolon, tab or bar.", parser=_separator, metavar="CHAR"),
]
Decimal = Annotated[options.Decimal | None, flag("decimal", "The decimal mark of CSV, where its numbers do not tell.")]
TextColumns = Annotated[list[str] | None, flag("text", "A CSV column to keep as text; repeatable.")]

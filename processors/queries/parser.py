"""EPL text to statements."""

import zlib
from contextlib import suppress
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import platformdirs
from lark import Lark, UnexpectedCharacters, UnexpectedToken

from processors.expressions.tree import Expr
from processors.queries import parsing
from processors.queries.parsing import hints
from processors.queries.parsing.patterns import PatternBuilder
from processors.queries.parsing.statements import NamedStatement, StatementBuilder
from processors.queries.syntax import Statement
from schemas.errors import QueryError
from schemas.limits import MAX_EPL_CHARS

_TERMINAL_WORDS = {"NAME": "a name", "NUMBER": "a number", "STRING": "a string", "$END": "the end"}


class _Builder(StatementBuilder, PatternBuilder):
    pass


@lru_cache(maxsize=4096)
def parse(epl: str) -> Statement:
    named: NamedStatement = _parsed(_within_limit(epl), "single")
    return named.statement


@lru_cache(maxsize=4096)
def parse_expression(epl: str) -> Expr:
    expr: Expr = _parsed(_within_limit(epl), "formula")
    return expr


def _within_limit(epl: str) -> str:
    if len(epl) > MAX_EPL_CHARS:
        raise QueryError(f"the statement has {len(epl)} characters; the limit is {MAX_EPL_CHARS}")
    return epl


def parse_script(script: str) -> list[NamedStatement]:
    statements: list[NamedStatement] = _parsed(script, "script")
    return statements


def _parsed(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        place = error.pos_in_stream or 0
        reason = _explained(text, place, f"unexpected {error.char!r}", set())
        raise QueryError(reason, error.line, error.column) from None
    except UnexpectedToken as error:
        expected = {word for name in error.accepts or error.expected if (word := _spelled(name))}
        if error.token.type == "$END":
            reason = _explained(text, len(text), "the statement ends too early", expected)
            raise QueryError(reason, error.token.end_line or 1, error.token.end_column or 1) from None
        reason = _explained(text, error.token.start_pos, f"unexpected {error.token[:40]!r}", expected)
        raise QueryError(reason, error.line, error.column) from None


def _explained(text: str, place: int, found: str, expected: set[str]) -> str:
    if feature := hints.unsupported_syntax(text, place):
        return f"{feature} is not supported"
    hint = hints.advice(text, place) or hints.misspelled(text, place, (word.strip("'") for word in expected))
    if not hint and 0 < len(expected) <= 8:
        hint = f"expected {', '.join(sorted(expected))}"
    return f"{found}; {hint}" if hint else found


def _spelled(terminal: str) -> str | None:
    if terminal in _TERMINAL_WORDS:
        return _TERMINAL_WORDS[terminal]
    pattern = _parser().get_terminal(terminal).pattern
    return repr(pattern.value) if pattern.type == "str" else None


@cache
def _parser() -> Lark:
    parts = (files(parsing).joinpath(f"{part}.lark").read_text() for part in ("statements", "patterns", "expressions"))
    grammar = "".join(parts)
    # Building the tables takes half of a short command's time. Lark does without a cache that it cannot use.
    folder = platformdirs.user_cache_path("headrace")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    tables = str(folder / f"grammar-{zlib.crc32(grammar.encode()):08x}")
    return Lark(grammar, parser="lalr", start=["single", "script", "formula"], transformer=_Builder(), cache=tables)

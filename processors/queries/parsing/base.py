"""What the builders share."""

from decimal import Decimal
from typing import Any

from lark import Token, Transformer, v_args

from processors.expressions.tree import Position
from schemas.errors import QueryError


def at(token: Token) -> Position:
    return token.line or 1, token.column or 1


def unsupported(what: str, position: Position) -> QueryError:
    return QueryError(f"{what} is not supported", *position)


def decimal(token: Token) -> Decimal:
    digits = token.rstrip("LlDdFf")
    if len(digits) > 100 or len(digits.lower().partition("e")[2].lstrip("+-")) > 3:
        raise QueryError("the number is too long", *at(token))
    return Decimal(digits)


def whole(token: Token) -> int:
    digits = token.rstrip("Ll")
    if not digits.isdigit() or len(digits) > 18:
        raise QueryError("expected a whole number", *at(token))
    return int(digits)


@v_args(inline=True)
class Builder(Transformer[Token, Any]):
    def gathered(self, *children: Any) -> tuple[Any, ...]:
        return children

    def passed(self, child: Any) -> Any:
        return child

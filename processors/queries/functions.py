"""What the name in a call means."""

from processors.expressions.aggregates import AGGREGATES
from processors.expressions.tree import NULL, Expr

_ONE = Expr("integer", value=1)


def bind_call(call: Expr) -> Expr:
    """Its arguments are bound already."""
    name, distinct = call.value
    args = call.args
    if args and args[0].op == "*all":
        if name != "count" or distinct:
            raise args[0].mistake("only count takes *")
        args = (_ONE, *args[1:])
    if name == "coalesce" or (name in ("min", "max") and len(args) > 1):
        if len(args) < 2 or distinct:
            raise call.mistake(f"{name} takes two or more values")
        return Expr(name, args, position=call.position)
    name = {"fmin": "min", "fmax": "max"}.get(name, name)
    if name not in AGGREGATES:
        known = ", ".join(sorted([*AGGREGATES, "fmin", "fmax", "coalesce"]))
        raise call.mistake(f"the function '{name}' is not supported; there are {known}")
    if len(args) not in (1, 2):
        raise call.mistake(f"{name} takes a value, and optionally a condition")
    if any(arg.has_aggregate() for arg in args):
        raise call.mistake("an aggregate cannot stand inside another")
    value = args[0] if len(args) == 1 else Expr("case", (args[1], args[0], NULL))
    return Expr("aggregate", (value,), (name, distinct), call.position)

"""The name of a column that has no alias: its expression, spelled as Esper spells it."""

from processors.expressions.text import text_of
from processors.expressions.tree import NULL, Expr
from processors.queries.functions import FILTERED, is_aggregate

_TESTS = ("=", "!=", "<", "<=", ">", ">=", "is", "in", "between", "not between", "range", "like", "regexp")
_LOOSEST_FIRST = (
    ("bracketed",),
    ("case", "case of"),
    ("or",),
    ("and",),
    ("not",),
    _TESTS,
    ("||",),
    ("+", "-"),
    ("*", "/", "%"),
    ("negative",),
)
_BINDING = {op: strength for strength, ops in enumerate(_LOOSEST_FIRST) for op in ops}


def column_name(expr: Expr, context: int = 0) -> str:
    negated = expr.op == "not" and expr.value != "prefix"
    if negated:
        expr = expr.args[0]
    op = "bracketed" if expr.op == "call" and ("." in expr.value[0] or is_aggregate(expr)) else expr.op
    strength = _BINDING.get(op, len(_LOOSEST_FIRST))
    inner = strength if op in _BINDING else 0
    text = _spelled(expr, [column_name(arg, inner) for arg in expr.args], "not " if negated else "")
    return f"({text})" if strength < context else text


def _spelled(expr: Expr, args: list[str], negation: str) -> str:
    match expr.op:
        case "name":
            return expr.spelling or ".".join(step if isinstance(step, str) else f"${step}" for step in expr.value)
        case "string":
            return f'"{expr.value}"'
        case "integer" | "float" | "boolean":
            return expr.spelling or text_of(expr.value)
        case "null":
            return "null"
        case "*all":
            return "*"
        case "now":
            return "current_timestamp()"
        case "array":
            return f"{{{','.join(args)}}}"
        case "cast":
            return f"cast({args[0]},{expr.spelling})"
        case "call" if expr.value[0] == "nullable":
            return ",".join(args)
        case "call" if expr.value[0] == ".":
            return args[0] + expr.spelling
        case "call" if expr.value[0].startswith("."):
            return f"{args[0]}{expr.value[0]}({','.join(args[1:])})"
        case "call" if expr.value[0] == "prev" and len(args) == 1:
            return f"prev(1,{args[0]})"
        case "call":
            name = FILTERED.get(expr.value[0], expr.value[0])
            return f"{name}({'distinct ' if expr.value[1] else ''}{','.join(args)})"
        case "negative":
            return f"-{args[0]}"
        case "not":
            return f"not {args[0]}"
        case "and" | "or":
            return f" {expr.op} ".join(args)
        case "is":
            return f"{args[0]} is {negation}{args[1]}"
        case "like" | "regexp":
            return f"{args[0]} {negation}{expr.op} {' escape '.join(args[1:])}"
        case "range":
            return f"{args[0]} {'' if expr.args[-1].value else 'not '}between {args[1]} and {args[2]}"
        case "in":
            return f"{args[0]} {negation}in ({','.join(args[1:])})"
        case "between" | "not between":
            return f"{args[0]} {expr.op} {args[1]} and {args[2]}"
        case "case" | "case of":
            subject = [args.pop(0)] if expr.op == "case of" else []
            branches = [f"when {when} then {then}" for when, then in zip(args[:-1:2], args[1::2], strict=True)]
            otherwise = [] if expr.args[-1] == NULL and not expr.args[-1].spelling else [f"else {args[-1]}"]
            return " ".join(["case", *subject, *branches, *otherwise, "end"])
    return expr.op.join(args)

"""Binds a pattern's expressions. Side 0 is the event that is being tested, and side 1 holds the tags."""

import dataclasses
from dataclasses import dataclass

from processors.expressions.code import Code, Function
from processors.expressions.tree import Expr, all_of, field
from processors.queries.binder import bind_alone
from processors.queries.join_graph import as_key
from processors.queries.patterns.tree import Atom, Term, atoms_of
from processors.queries.syntax import Source

EVENT, TAGS = 0, 1
ANY_KEY = Expr("integer", value=0)
# Before these, a bare name in a filter is an earlier tag. Elsewhere it is a field of the event.
_OF_LISTS = (".countOf", ".firstOf", ".lastOf", ".size", ".get")


@dataclass(frozen=True)
class Filter:
    """An atom's filter, split by what its conditions read."""

    own: Expr  # of the event alone
    equalities: tuple[tuple[Expr, Expr], ...]  # a value of the event, and one of the tags
    rest: Expr

    def key(self, side: int) -> Expr:
        return as_key([pair[side] for pair in self.equalities]) if self.equalities else ANY_KEY


def tags_of(term: Term) -> list[str]:
    return list(dict.fromkeys(atom.tag for atom in atoms_of(term) if atom.tag))


def filters_of(root: Term) -> list[Filter]:
    """For each atom."""
    filters, earlier, every_tag = [], set[str](), tags_of(root)
    for atom in atoms_of(root):
        filters.append(_filter(atom, earlier, every_tag))
        earlier.add(atom.tag or "")
    return filters


def over_tags(expr: Expr, tags: list[str]) -> Expr:
    """An expression outside any atom."""

    def tagged(part: Expr) -> Expr | None:
        if part.op != "field":
            return None
        if (name := part.value[1][0]) not in tags:
            raise part.mistake(f"'{name}' is not a tag that is known here; write a field after its tag, as in a.id")
        return field(TAGS, *part.value[1])

    return bind_alone(expr).rewritten(tagged)


def of_event(expr: Expr, source: Source) -> Expr:
    """An expression over one stream, whose name or alias may stand before a field."""

    def unqualified(part: Expr) -> Expr | None:
        first, *rest = part.value[1] if part.op == "field" else [None]
        if first in (source.alias, source.stream) and rest and isinstance(rest[0], str):
            return dataclasses.replace(field(EVENT, *rest), position=part.position)
        return None

    return bind_alone(expr).rewritten(unqualified)


def under_tag(expr: Expr, tag: str, side: int = TAGS) -> Expr:
    """A value of an event, once the event has got its tag."""
    return expr.rewritten(lambda part: field(side, tag, *part.value[1]) if part.op == "field" else None)


def without_tag(expr: Expr, tag: str) -> Expr | None:
    """The reverse, if it reads nothing but the fields of that tag."""
    for part in expr.walk():
        path = part.value[1] if part.op == "field" else (tag, "")
        if part.op == "now" or path[0] != tag or len(path) < 2 or isinstance(path[1], int):
            return None
    return expr.rewritten(lambda part: field(EVENT, *part.value[1][1:]) if part.op == "field" else None)


def compile_value(expr: Expr) -> Function:
    code = Code()
    return code.function("e0, e1, now_ms", [f"return {code.value(expr)}"])


def compile_test(condition: Expr) -> Function | None:
    code = Code()
    return code.function("e0, e1, now_ms", [f"return {code.holds(condition)}"]) if condition.conjuncts() else None


def _filter(atom: Atom, earlier: set[str], every_tag: list[str]) -> Filter:
    source = atom.source

    def resolved(part: Expr) -> Expr | None:
        if part.op == "java" and part.value in _OF_LISTS and part.args[0] in [field(EVENT, tag) for tag in earlier]:
            others = (arg.rewritten(resolved) for arg in part.args[1:])
            return dataclasses.replace(part, args=(field(TAGS, *part.args[0].value[1]), *others))
        if part.op != "field" or len(path := part.value[1]) == 1:
            return None
        if path[0] in earlier or (path[0] == atom.tag and isinstance(path[1], int)):
            return field(TAGS, *path)
        if path[0] in every_tag:
            raise part.mistake(f"the tag '{path[0]}' has no event yet; a filter can only use earlier tags")
        return None

    own, equalities, rest = [], [], []
    for condition in of_event(source.filter, source).rewritten(resolved).conjuncts() if source.filter else ():
        if TAGS not in condition.sides():
            own.append(condition)
        elif pair := _equated(condition):
            equalities.append(pair)
        else:
            rest.append(condition)
    return Filter(all_of(own), tuple(equalities), all_of(rest))


def _equated(condition: Expr) -> tuple[Expr, Expr] | None:
    if condition.op == "=" and all(part.op != "now" for part in condition.walk()):
        for one, other in (condition.args, condition.args[::-1]):
            if (one.sides(), other.sides()) == ({EVENT}, {TAGS}):
                return one, other
    return None

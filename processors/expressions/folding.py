"""Puts a statement's aggregates together, as lines for the loop that applies updates to groups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from processors.expressions.accumulators import Accumulator, once_per_value
from processors.expressions.accumulators import Leaving as Leaving
from processors.expressions.aggregates import Recipe, outlives_events, recipe_of
from processors.expressions.code import Code, indented
from processors.expressions.ranking import new_page
from processors.expressions.tree import LITERALS, NULL, TRUE, Expr, literal
from processors.state.store import MemoryDisk, State
from processors.state.table import Table
from schemas.limits import MAX_ROW_BYTES

MAX_KEPT_BYTES = 4 * MAX_ROW_BYTES  # of one group's whole values together, so that its record fits into Kafka


@dataclass(frozen=True)
class Folding:
    slots: list[str]  # of a new group, `g`
    enter: list[str]
    leave: list[str]
    results: dict[Expr, str]  # by aggregate. They may use `g`, `pages` and `now`, the row's millisecond
    needs_born: bool


def compile_aggregates(aggregates: tuple[Expr, ...], leaving: Leaving, carried: Callable[[Expr], str]) -> Folding:
    """`carried` gives the variable that holds an expression's value for the update. Its stamp is `s`."""
    modes = {each: Leaving.NEVER if outlives_events(each) else leaving for each in aggregates}
    recipes = {each: recipe_of(each, mode) for each, mode in modes.items()}
    numeric = {each.args for each, recipe in recipes.items() if recipe.takes == "number"}
    keepers = sum(recipe.takes in ("kept", "pair") for recipe in recipes.values())
    most_bytes = min(MAX_KEPT_BYTES // max(keepers, 1), MAX_ROW_BYTES)
    slots: list[str] = []
    enter: dict[str, list[str]] = {}  # by the test that guards them
    leave: dict[str, list[str]] = {}
    made: dict[object, Accumulator] = {}  # functions that keep the same state share it
    results: dict[Expr, str] = {}
    for aggregate, recipe in recipes.items():
        mode, distinct = modes[aggregate], aggregate.value[1] and recipe.repeats_matter
        _check_undoable(aggregate, recipe, mode)
        checked = _checked(aggregate, recipe, aggregate.args in numeric, most_bytes)
        identity = carried(_identity(aggregate, recipe)) if distinct else ""
        value = identity if distinct and recipe.takes == "present" else "" if checked == TRUE else carried(checked)
        if (state := (recipe.accumulator, recipe.settings, value, identity, mode)) not in made:
            accumulator = recipe.accumulator(len(slots), value, mode, *recipe.settings)
            if distinct:
                accumulator = once_per_value(accumulator, len(slots) + len(accumulator.slots), identity, mode)
            made[state] = accumulator
            slots += accumulator.slots
            guard = f"{value} is not None" if value else ""
            enter.setdefault(guard, []).extend(accumulator.enter)
            if mode is not Leaving.NEVER:
                leave.setdefault(guard, []).extend(accumulator.leave)
        results[aggregate] = recipe.reading.format(made[state].result)

    needs_born = any("born" in line for lines in enter.values() for line in lines)
    return Folding(slots, _guarded(enter), _guarded(leave), results, needs_born)


def compile_over_events(aggregate: Expr) -> Callable[[Iterable[Any]], Any]:
    """A function that gives the aggregate of some events, each of which is side 0. It may raise `BadValue`."""
    if aggregate.value[0] == "rate":
        raise aggregate.mistake("rate needs a stream of events")
    values: dict[Expr, str] = {}
    folding = compile_aggregates((aggregate,), Leaving.NEVER, lambda expr: values.setdefault(expr, f"v{len(values)}"))
    code = Code()
    body = [
        f"g = [{', '.join(folding.slots)}]; born = 0; pages = scratch_pages()",
        "for e0 in events:",
        *indented([*(f"{name} = {code.value(expr)}" for expr, name in values.items()), *folding.enter]),
        f"return {folding.results[aggregate]}",
    ]
    return code.function("events", body, {"scratch_pages": lambda: Table(State(MemoryDisk()), b"", new_page)})


def _check_undoable(aggregate: Expr, recipe: Recipe, leaving: Leaving) -> None:
    """An event's values are worked out again as it leaves, when the time is another."""
    by_age = recipe.takes == "kept" or (recipe.takes == "ordered" and leaving is Leaving.OLDEST_FIRST)
    read_again = () if leaving is Leaving.NEVER else aggregate.args[-1:] if by_age else aggregate.args
    for part in (part for arg in read_again for part in arg.walk() if part.op == "now"):
        raise part.mistake(
            f"{aggregate.value[0]} cannot undo current_timestamp when an event leaves the window; "
            "insert the value into a stream, and aggregate over a window on that"
        )


def _checked(aggregate: Expr, recipe: Recipe, numeric: bool, most_bytes: int) -> Expr:
    """What an update carries for it. That is null if the filter fails, and true if there is nothing to carry."""
    *values, condition = aggregate.args
    match recipe.takes:
        case "present":
            value = TRUE if values[0].op in LITERALS and values[0] != NULL else Expr("present", (values[0],))
        case "number" | "ordered":
            value = Expr("number" if numeric else recipe.takes, (values[0],))
        case "any":
            value = Expr("array", tuple(values))
        case _:
            ranked = [Expr("ordered", (each,)) for each in values[:-1]]
            value = Expr("array", (*ranked, Expr("kept", (values[-1], literal(most_bytes)))))
    return _filtered(value, condition)


def _identity(aggregate: Expr, recipe: Recipe) -> Expr:
    value = Expr("array", aggregate.args[:-1]) if recipe.takes == "any" else aggregate.args[0]
    return _filtered(Expr("identity", (value,)), aggregate.args[-1])


def _filtered(value: Expr, condition: Expr) -> Expr:
    return value if condition == TRUE else Expr("case", (condition, value, NULL))


def _guarded(blocks: dict[str, list[str]]) -> list[str]:
    return [
        line for guard, lines in blocks.items() for line in ([f"if {guard}:", *indented(lines)] if guard else lines)
    ]

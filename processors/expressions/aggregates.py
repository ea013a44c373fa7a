"""The aggregate functions: what each takes, which accumulator it needs, and how it reads that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from processors.expressions import accumulators, plugins
from processors.expressions.accumulators import Accumulator, Leaving
from processors.expressions.tree import Expr

# They also count events that have left their window.
EVER = {"firstever": "first", "lastever": "last", "countever": "count", "maxbyever": "maxby", "minbyever": "minby"}


@dataclass(frozen=True)
class Recipe:
    # The check that its value must pass: "present", "number" or "ordered". Nulls are then skipped.
    # Or else "kept", "pair" or "any", for a list of its values as they are.
    takes: str
    accumulator: Callable[..., Accumulator]
    settings: tuple[Any, ...] = ()
    reading: str = "{}"  # of the accumulator's result
    repeats_matter: bool = True  # so that distinct has to remove them


RECIPES = {
    "count": Recipe("present", accumulators.count),
    "sum": Recipe("number", accumulators.total, (False,)),
    "avg": Recipe("number", accumulators.total, (True,)),
    "min": Recipe("ordered", accumulators.extreme, (False,), repeats_matter=False),
    "max": Recipe("ordered", accumulators.extreme, (True,), repeats_matter=False),
    "stddev": Recipe("number", accumulators.moments),
    "median": Recipe("number", accumulators.sorted_numbers, reading="median({}, pages)"),
    "avedev": Recipe("number", accumulators.sorted_numbers, reading="mean_deviation({}, pages)"),
    "percentile": Recipe("number", accumulators.sorted_numbers),
    "first": Recipe("kept", accumulators.sequence, repeats_matter=False),
    "last": Recipe("kept", accumulators.sequence, repeats_matter=False),
    "window": Recipe("kept", accumulators.sequence, repeats_matter=False),
    "minby": Recipe("pair", accumulators.best, (False,), repeats_matter=False),
    "maxby": Recipe("pair", accumulators.best, (True,), repeats_matter=False),
    "rate": Recipe("present", accumulators.arrivals),
}


def outlives_events(aggregate: Expr) -> bool:
    """Whether it remembers events that have left, so that its group's state may not be discarded."""
    return aggregate.value[0] in (*EVER, "rate")


def recipe_of(aggregate: Expr, leaving: Leaving) -> Recipe:
    name, distinct, *settings = aggregate.value
    name = EVER.get(name, name)
    if name not in RECIPES:
        if leaving is not Leaving.NEVER and not hasattr(plugins.loaded(plugins.AGGREGATES, name), "leave"):
            raise aggregate.mistake(f"{name} has no method leave, so it needs a batch window or no window")
        return Recipe("any", accumulators.plugged_in, (name,))
    recipe = RECIPES[name]
    match name, settings:
        case "percentile", [percent]:
            return replace(recipe, reading=f"percentile({{}}, {float(percent)}, pages)")
        case "rate", [period_ms]:
            return replace(recipe, settings=(int(period_ms),))
        case "window", _:
            return replace(recipe, reading=f"listed({{}}, {bool(distinct)}, pages)")
        case "first", [0] if leaving is Leaving.NEVER:
            return replace(recipe, accumulator=accumulators.earliest)
        case "last", [0] if leaving is not Leaving.ANY_ORDER:
            return replace(recipe, accumulator=accumulators.latest)
        case "first" | "last", [index]:
            return replace(recipe, reading=f"nth({{}}, {int(index) if name == 'first' else ~index}, pages)")
    return recipe

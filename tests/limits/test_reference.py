"""docs/limits.md agrees with the code."""

import pkgutil
import re

from schemas import limits
from tests.commands.processes import CHECKOUT

UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "seconds": 1000, "minutes": 60_000, "hours": 3_600_000}
STATED = re.findall(r"(\d[\d,]*) ?(\w*)[^\d<|]*<!-- ([\w.]+) -->", (CHECKOUT / "docs/limits.md").read_text())


def test_every_figure_is_that_of_its_constant():
    for figure, unit, name in STATED:
        actual = pkgutil.resolve_name(name if "." in name else f"schemas.limits.{name}")
        assert int(figure.replace(",", "")) * UNITS.get(unit, 1) == actual, name


def test_every_limit_is_stated():
    unstated = {name for name in vars(limits) if name.startswith("MAX_")} - {name for *_, name in STATED}
    assert unstated == {"MAX_TIME_MS"}  # the end of the engine's clock

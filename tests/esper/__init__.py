"""Runs the same statements on real Esper 5.2.0 and on Headrace, so that tests can compare their rows.

Both sides take statements by name, the types of each stream's fields, events as (at, stream, event) in time order,
the time at which the statements start, and the time to which the clock runs. Both give, for each statement, a list
of (at, leaving, row). `python -m tests.esper --help` tries a statement by hand.
"""

from tests.esper.fields import infer_types
from tests.esper.process import Esper, EsperFailed, EsperRefused, EsperUnavailable
from tests.esper.rows import comparable, headrace_rows

__all__ = ["Esper", "EsperFailed", "EsperRefused", "EsperUnavailable", "comparable", "headrace_rows", "infer_types"]

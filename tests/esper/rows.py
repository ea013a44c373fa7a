"""Headrace's side of a comparison, and the form in which rows are compared."""

import json

from processors.queries.offline import Row, run_statements


def headrace_rows(statements, types, events, start=0, until=None, rejections=None):
    """Like Esper.run, though Headrace needs no types. A rejection fails the run, unless a list is given for them."""
    script = "\n;\n".join(f"@Name('{name}') {epl}" for name, epl in statements.items())
    rows = {name: [] for name in statements}
    for found in run_statements(script, events, start, until):
        if isinstance(found, Row):
            rows[found.query].append((found.at, found.leaving, json.loads(found.row)))
        else:
            assert rejections is not None, found
            rejections.append(found)
    return rows


def comparable(rows, ordered=False):
    """A statement's rows with floats cut to nine digits and, unless ordered, with those of equal time sorted."""
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: float(f"{float(text):.9g}"))
    return rounded if ordered else sorted(rounded, key=_place)


def _place(row):
    # 1 and 1.0 are equal, so they have to sort alike.
    return row[0], json.dumps(json.loads(json.dumps(row), parse_int=float), sort_keys=True)

"""Prints the rows that Esper and Headrace give for statements, and whether they agree."""

import argparse
import json
import sys

from schemas.errors import QueryError
from tests.esper import Esper, EsperFailed, EsperRefused, comparable, headrace_rows


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.esper", description=__doc__)
    parser.add_argument("statements", nargs="+", help="EPL, one statement each")
    parser.add_argument("-e", "--event", action="append", help="""as in '1000 S {"x": 1}'; default: lines of stdin""")
    parser.add_argument("--types", type=json.loads, help="""as in '{"S": {"x": "int"}}'; default: from the events""")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--until", type=int)
    options = parser.parse_args()
    lines = (line.split(maxsplit=2) for line in options.event or sys.stdin if line.strip())
    events = [(int(at), stream, json.loads(event)) for at, stream, event in lines]
    statements = {f"q{place}": epl for place, epl in enumerate(options.statements, 1)}
    arguments = (statements, options.types, events, options.start, options.until)
    with Esper() as esper:
        theirs = _show("Esper", esper.run, arguments)
    agree = theirs == _show("Headrace", headrace_rows, arguments)
    print("They agree." if agree else "They differ.")
    return int(not agree)


def _show(side, run, arguments):
    print(f"{side}:")
    try:
        results = run(*arguments)
    except (EsperRefused, EsperFailed, QueryError, AssertionError) as error:
        print(f"  {type(error).__name__}: {error}")
        return None
    for name, rows in results.items():
        for at, leaving, row in rows:
            print(f"  {name} {at} {'-' if leaving else '+'} {json.dumps(row)}")
    return {name: comparable(rows) for name, rows in results.items()}


sys.exit(main())

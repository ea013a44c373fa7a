"""What statements expect of their input, as far as their text tells."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass

from processors.expressions.tree import Expr
from processors.periods import Period
from processors.queries.syntax import Statement, Window, parts_of, streams_read


class Needs:
    def __init__(self, statements: Iterable[Statement]) -> None:
        whole = tuple(statements)
        parts = list(parts_of(whole))
        written = {statement.insert.stream for statement in whole if statement.insert}
        self.streams = sorted({source.stream for source in streams_read(whole)})
        self.inputs = [stream for stream in self.streams if stream not in written]

        paths = [part.value for part in parts if isinstance(part, Expr) and part.op == "name"]
        self.names = frozenset(step for path in paths for step in path if isinstance(step, str))  # some are aliases
        aliases = {
            getattr(part, each.name)
            for part in parts
            if is_dataclass(part) and not isinstance(part, Expr)
            for each in fields(part)
            if isinstance(getattr(part, each.name), str)
        }
        # These are surely fields of the one stream that is read.
        self.fields = {path[0] for path in paths if len(path) == 1} - aliases if len(self.streams) == 1 else set()

        own_time = sum(isinstance(part, Window) and part.kind.startswith("ext_timed") for part in parts)
        self.clock = sum(isinstance(part, Period) for part in parts) > own_time

"""What match_recognize does with the events of one key."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import itemgetter

from processors.expressions.code import Function
from processors.expressions.values import BadValue
from processors.periods import Period
from processors.queries.patterns.automaton import Automaton
from processors.queries.patterns.variables import Held
from processors.state.table import Record
from schemas.limits import MAX_MATCH_BYTES, MAX_OPEN_MATCHES

# A key's record. A start counts from the first event since the record was made, and FIRST is that of the held ones.
HELD, FIRST, SIZE, OPEN, DELAYED, TIMER = range(6)
FEW_RUNS = 4  # up to this many are not worth thinning out
# Past this many, only the best of alike runs with one start is kept. Esper's choice among them depends on them all.
MANY_RUNS = 256

Run = tuple[int, bytes]  # a start and a path
Complain = Callable[[object], None]

_CROWDED = (
    f"partial matches were given up: a key may have {MAX_OPEN_MATCHES}, over {MAX_MATCH_BYTES} bytes of events. "
    "Define the variables more narrowly, or put a window on the stream"
)
_start = itemgetter(0)
_STEPS = [bytes([state]) for state in range(256)]


def new_record() -> Record:
    return [[], 0, 0, [], [], None]


@dataclass(frozen=True)
class Recognizer:
    automaton: Automaton
    tests: list[Function | None]  # by state
    measure: Function
    defined_by: list[Callable[[int, bytes], object]]
    look_back: int
    all_matches: bool
    skip: str
    interval: Period | None
    or_terminated: bool
    window: Period | None
    length: int | None

    def take(self, record: Record, event: Held, complain: Complain) -> list[Run]:
        """The matches that the event completes."""
        held, first, now_ms = record[HELD], record[FIRST], event[1]
        tests, following, last = self.tests, self.automaton.following, self.automaton.last
        here = first + len(held)
        held.append(event)
        record[SIZE] += event[3]
        going: list[Run] = []
        done: list[Run] = []
        broken: list[Run] = []
        for start, path in (*record[OPEN], (here, b"")):
            for state in following[path[-1]] if path else self.automaton.first:
                try:
                    passes = (test := tests[state]) is None or test(held, start - first, path, now_ms)
                except BadValue as error:
                    passes = False
                    complain(error)
                if passes:
                    run = start, path + _STEPS[state]
                    if following[state]:
                        going.append(run)
                    if state in last:
                        done.append(run)
                elif self.or_terminated and state in last:
                    broken.append((start, path))
        if self.interval:
            done = self._delay(record, self._ranked(done), broken, now_ms)
        elif done:
            done = self._ranked(done)
            if self.skip == "past last row":
                going = []
            elif self.skip == "to next row":
                skipped = max(start for start, _ in done)
                going = [run for run in going if run[0] > skipped]
        record[OPEN] = self._thinned(going) if len(going) > FEW_RUNS else going
        return done

    def release(self, record: Record, now_ms: int) -> list[Run]:
        """The matches whose interval is over."""
        due = [run for run in record[DELAYED] if self._due_ms(record, run) <= now_ms]
        record[DELAYED] = [run for run in record[DELAYED] if self._due_ms(record, run) > now_ms]
        return self._ranked(due)

    def slide(self, record: Record, now_ms: int, number: int) -> None:
        """End the partial matches whose first event has left the window."""
        held, first, runs = record[HELD], record[FIRST], record[OPEN]
        while runs:
            _, at_ms, its_number, _ = held[runs[0][0] - first]
            too_old = self.window and self.window.after(at_ms) <= now_ms
            if not (too_old or (self.length and its_number + self.length <= number)):
                return
            del runs[0]

    def next_ms(self, record: Record) -> int | None:
        """When time alone will next change something."""
        times = [self._due_ms(record, min(record[DELAYED], key=_start))] if record[DELAYED] else []
        if self.window and record[OPEN]:
            times.append(self.window.after(record[HELD][record[OPEN][0][0] - record[FIRST]][1]))
        return min(times, default=None)

    def trim(self, record: Record, complain: Complain) -> None:
        """Let go of the events that nothing needs, and of whatever is past the limits."""
        held, runs, delayed = record[HELD], record[OPEN], record[DELAYED]
        needed = len(held) - self.look_back
        if runs:
            needed = min(needed, runs[0][0] - record[FIRST])
        if delayed:
            needed = min(needed, min(map(_start, delayed)) - record[FIRST])
        if needed > 0:
            _forget(record, needed)
        count = len(runs) + len(delayed)
        if count > MAX_OPEN_MATCHES or record[SIZE] + count * len(held) // 2 > MAX_MATCH_BYTES:
            self._shed(record, complain)
        if not held:
            record[FIRST] = 0

    def _shed(self, record: Record, complain: Complain) -> None:
        complain(_CROWDED)
        held = record[HELD]
        while record[SIZE] > MAX_MATCH_BYTES:
            _forget(record, 1)
        room = min(MAX_OPEN_MATCHES, MAX_MATCH_BYTES // (len(held) + 1)) // 2
        for part in (OPEN, DELAYED):
            record[part] = [run for run in record[part] if run[0] >= record[FIRST]][:room]

    def _ranked(self, matches: list[Run]) -> list[Run]:
        if self.all_matches or len(matches) < 2:
            return matches
        chosen, free = [], 0
        for start, path in self._best_by_start(matches):
            if start >= free:
                chosen.append((start, path))
                free = start + len(path) if self.skip == "past last row" else 0
        return chosen

    def _best_by_start(self, runs: list[Run]) -> list[Run]:
        paths: dict[int, list[bytes]] = {}
        for start, path in runs:
            paths.setdefault(start, []).append(path)
        return [(start, self.automaton.best(paths[start])) for start in sorted(paths)]

    def _thinned(self, runs: list[Run]) -> list[Run]:
        """Of those that no later event can tell apart, the ones that could be chosen."""
        earliest_wins = self.skip == "past last row" and not (self.interval or self.window or self.length)
        if self.all_matches or not (earliest_wins or len(runs) > MANY_RUNS):
            return runs
        alike: dict[Hashable, list[Run]] = {}
        kept = []
        for start, path in runs:
            marks = [mark(start, path) for mark in self.defined_by]
            rivals = alike.setdefault((path[-1], earliest_wins or start, *marks), [])
            if not rivals or rivals[0][0] == start:
                rivals.append((start, path))
                kept.append((start, path))
        if len(kept) > MANY_RUNS:
            return [each[0] if len(each) == 1 else self._best_by_start(each)[0] for each in alike.values()]
        return kept

    def _delay(self, record: Record, done: list[Run], broken: list[Run], now_ms: int) -> list[Run]:
        """Hold matches back for the interval. Those that are returned go out now."""
        held, first = record[HELD], record[FIRST]
        at_once: list[Run] = []
        for run in done:
            began_ms = held[run[0] - first][1]
            # As in Esper, a match that took half the interval is not held back, unless one of its time is.
            waits = 2 * now_ms < began_ms + self._due_ms(record, run) or any(
                held[start - first][1] == began_ms for start, _ in record[DELAYED]
            )
            final = self.or_terminated and not self.automaton.following[run[1][-1]]
            (record[DELAYED] if waits and not final else at_once).append(run)
        for start, path in broken:
            ended = [run for run in record[DELAYED] if run[0] == start and self.automaton.agrees(run[1], path)]
            record[DELAYED] = [run for run in record[DELAYED] if run not in ended]
            at_once += ended
        if done and not self.all_matches and len(record[DELAYED]) > MANY_RUNS:
            record[DELAYED] = self._best_by_start(record[DELAYED])
        return self._ranked(at_once)

    def _due_ms(self, record: Record, run: Run) -> int:
        assert self.interval
        return self.interval.after(record[HELD][run[0] - record[FIRST]][1])


def _forget(record: Record, count: int) -> None:
    held = record[HELD]
    record[SIZE] -= sum([event[3] for event in held[:count]])
    record[FIRST] += count
    del held[:count]

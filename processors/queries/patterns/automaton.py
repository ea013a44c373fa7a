"""The regular expression of match_recognize, with a state for each place where a variable stands.

A *path* is the state of each event of a partial match, as bytes.
"""

from dataclasses import dataclass

from processors.queries.patterns.tree import Rows


@dataclass(frozen=True)
class _Ends:
    first: list[int]
    last: list[int]
    optional: bool


class Automaton:
    def __init__(self, rows: Rows) -> None:
        self.variables: list[str] = []  # by state
        self.following: list[list[int]] = []
        self._greedy: list[int] = []
        ends = self._add(rows)
        self.first, self.last = ends.first, frozenset(ends.last)
        self.certain = _certain(rows)  # the variables that every match has

    def states_of(self, variable: str) -> list[int]:
        return [state for state, name in enumerate(self.variables) if name == variable]

    def is_repeated(self, variable: str) -> bool:
        """Whether one match may have it more than once."""
        states = self.states_of(variable)
        reached = {later for state in states for later in self.following[state]}
        while further := {later for state in reached for later in self.following[state]} - reached:
            reached |= further
        return not reached.isdisjoint(states)

    def best(self, paths: list[bytes]) -> bytes:
        """Of matches with one start, the longest, unless a greedy variable took more events in another."""
        best, *others = sorted(paths, key=len, reverse=True)
        for path in others:
            if any(path.count(state) > best.count(state) for state in self._greedy):
                best = path
        return best

    def agrees(self, match: bytes, path: bytes) -> bool:
        """Whether the path has each variable of the match, on the same events as far as both go."""
        for variable in {self.variables[state] for state in set(match)}:
            states = self.states_of(variable)
            own, other = ([at for at, state in enumerate(each) if state in states] for each in (match, path))
            if not other or own[: len(other)] != other[: len(own)]:
                return False
        return True

    def _add(self, rows: Rows) -> _Ends:
        if rows.variable is not None:
            state = len(self.variables)
            self.variables.append(rows.variable)
            self.following.append([])
            if len(rows.quantifier) == 1:
                self._greedy.append(state)
            ends = _Ends([state], [state], False)
        elif rows.choice:
            options = list(map(self._add, rows.children))
            first = [state for option in options for state in option.first]
            last = [state for option in options for state in option.last]
            ends = _Ends(first, last, any(option.optional for option in options))
        else:
            ends = self._chained(list(map(self._add, rows.children)))
        if rows.quantifier[:1] in ("*", "+"):
            self._link(ends.last, ends.first)
        return _Ends(ends.first, ends.last, ends.optional or rows.quantifier[:1] in ("*", "?"))

    def _chained(self, parts: list[_Ends]) -> _Ends:
        # From the back, as the order of the links decides between matches that are equally good.
        for place in reversed(range(1, len(parts))):
            for earlier in _up_to_required(parts[place - 1 :: -1]):
                self._link(earlier.last, parts[place].first)
        first = [state for part in _up_to_required(parts) for state in part.first]
        last = [state for part in _up_to_required(parts[::-1]) for state in part.last]
        return _Ends(first, last, all(part.optional for part in parts))

    def _link(self, states: list[int], later: list[int]) -> None:
        for state in states:
            self.following[state] += [each for each in later if each not in self.following[state]]


def _up_to_required(parts: list[_Ends]) -> list[_Ends]:
    return parts[: next((place for place, part in enumerate(parts, 1) if not part.optional), len(parts))]


def _certain(rows: Rows) -> set[str]:
    if rows.quantifier[:1] in ("*", "?"):
        return set()
    if rows.variable is not None:
        return {rows.variable}
    combine = set.intersection if rows.choice else set.union
    return combine(*map(_certain, rows.children))

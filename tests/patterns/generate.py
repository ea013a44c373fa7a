"""Random patterns, match_recognize clauses and events."""

from itertools import count

STREAMS = ("A", "B", "C", "D", "E", "F")
TYPES = {stream: {"n": int, "k": int, "j": int, "v": int} for stream in STREAMS}


def events(draw, number, start, streams, gaps=(0, 0, 1, 2, 5, 10, 25), keys=2):
    found = []
    for serial in range(number):
        start += draw.choice(gaps)
        event = {"n": serial, "k": draw.randint(1, keys), "j": draw.randint(1, keys), "v": draw.randint(0, 4)}
        found.append((start, draw.choice(streams), event))
    return found


class PatternMaker:
    """A tame pattern has none of what Esper leaves to chance or gets wrong; docs/patterns.md lists those."""

    def __init__(self, draw, tame, linked=False):
        self._draw = draw
        self._tame = tame
        self._linked = linked
        self._numbers = count()
        self._fresh = list(STREAMS)
        self._periods = [23, 37, 59, 83, 101, 131, 151, 173]
        draw.shuffle(self._periods)
        self.streams = set()

    def pattern(self):
        draw = self._draw
        if not self._linked and draw.random() < 0.5:
            return self._term(3, [], True)[0]
        first, tags = self._atom([], tagged=True)
        every = draw.choice(["every"] * 4 + [f"every-distinct({tags[0]}.k, {self._period()})"])
        if draw.random() < 0.3:
            second, period = self._atom(tags)[0], self._period()
            shapes = [f"{second} where timer:within({period})", f"(timer:interval({period}) and not {second})"]
            return f"{every} {first} -> {draw.choice(shapes)}"
        return f"{every} {first} -> {self._term(2, tags, True)[0]}"

    def _period(self):
        return f"{self._periods.pop() if self._tame and self._periods else self._draw.choice((5, 10, 30))} msec"

    def _atom(self, known, tagged=False):
        draw = self._draw
        stream = self._fresh.pop(0) if self._tame and self._fresh else draw.choice(STREAMS[:3])
        self.streams.add(stream)
        tests = [draw.choice(("v > 0", "v < 4", "v != 2"))] if draw.random() < 0.3 else []
        if known and (self._linked or draw.random() < 0.6):
            field = draw.choice("kkkj")
            tests.append(f"{field} = {known[0]}.k" if self._linked else f"{draw.choice(known)}.k = {field}")
        if known and draw.random() < 0.25:
            tests.append(f"{draw.choice(('v >=', 'v !=', 'j ='))} {draw.choice(known)}.{draw.choice('vj')}")
        tags = [f"t{next(self._numbers)}"] if tagged or draw.random() < 0.8 else []
        return "".join(f"{tag}=" for tag in tags) + stream + (f"({', '.join(tests)})" if tests else ""), tags

    def _term(self, depth, known, lasting, failing=True):
        """Its text, and the tags that each of its matches has. It goes on after a match only if it may be lasting."""
        draw = self._draw
        kinds = ["atom", "atom", "timer"] if draw.random() < 0.3 or not depth else ["followed", "followed", "or", "and"]
        if depth:
            kinds += ["until", "count"] + ["every", "every", "distinct"] * lasting
            kinds += ["absent", "absent", "within", "within", "while", "range"] * failing
        if self._tame and len(self._fresh) < 2:
            kinds = ["atom"] if self._fresh else ["timer"]

        def inner(known=known, lasting=lasting, failing=failing):
            return self._term(depth - 1, known, lasting, failing)

        def another(known=known):
            return self._atom(known)[0] if self._fresh or not self._tame else f"timer:interval({self._period()})"

        match kind := draw.choice(kinds):
            case "atom":
                return self._atom(known)
            case "timer":
                return f"timer:interval({self._period()})", []
            case "followed":
                first, tags = inner()
                second, more = inner(known + tags)
                return f"({first} -> {second})", tags + more
            case "or" | "and":
                (one, tags), (other, more) = inner(), inner()
                return f"({one} {kind} {other})", tags + more if kind == "and" else []
            case "absent":
                text, tags = inner()
                return f"({text} and not {another()})", tags
            case "every":
                text, tags = inner(lasting=False)
                return f"(every {text})", tags
            case "distinct":
                text, tags = self._atom(known, tagged=True)
                return f"(every-distinct({tags[0]}.v{draw.choice(('', f', {self._period()}'))}) {text})", tags
            case "count":
                return f"([{draw.randint(1, 3)}] {inner(lasting=False)[0]})", []
            case "until" | "range":
                bounds = draw.choice(("[1:] ", "[2:3] ", "[2] ") if kind == "range" else ("", "[:2] "))
                return f"({bounds}{inner(lasting=False, failing=not self._tame)[0]} until {another()})", []
            case "while":
                text, tags = self._atom(known, tagged=True)
                return f"({f'(every {text})' if lasting else text} while ({tags[0]}.v > 0))", tags
        text, tags = inner(failing=not self._tame)
        limit = draw.choice(("within({})", "within({})", "withinmax({}, 2)")).format(self._period())
        return f"({text} where timer:{limit})", tags


def recognize(draw):
    """A statement over the stream A."""
    names, single, repeated = iter("PQRSTUVWXYZ"), [], []
    definitions = []

    def variable(inside_repeat):
        name, quantifier = next(names), draw.choice(("", "", "", "", "+", "*", "?", "+?", "*?", "??"))
        if inside_repeat:  # or the ways to match would pass the limits
            quantifier = ""
        tests = [f"{name}.v > 1", f"{name}.v < 3", f"{name}.v != 2", f"{name}.v >= prev({name}.v)"]
        tests += [f"{name}.v != prev({name}.v, 2)"]
        tests += [f"{name}.v >= {other}.v" for other in visible if other in single] * 2
        tests += [f"{name}.v != {other}[0].v" for other in visible if other in repeated]
        if draw.random() < 0.85:
            definitions.append(f"{name} as {draw.choice(tests)}")
        (repeated if inside_repeat or quantifier[:1] in ("+", "*") else single).append(name)
        return name + quantifier

    parts = []
    for _ in range(draw.randint(1, 4)):
        visible = single + repeated
        if draw.random() < 0.25:
            quantifier = draw.choice(("", "", "?", "+", "*"))
            again = quantifier in ("+", "*")
            parts.append(f"({variable(again)}{draw.choice((' ', ' | '))}{variable(again)}){quantifier}")
        else:
            parts.append(variable(False))
    measures = [draw.choice((f"{name}.n", f"{name}.n", name)) for name in single]
    for name in repeated:
        choices = ("{}[0].n", "{}[1].n", "sum({}.n)", "count({}.n)", "max({}.v)", "first({}.n)", "last({}.n)", "{}")
        measures += [each.format(name) for each in draw.sample(choices, 2)]
    window = draw.choice(("", "", "#time(31 msec)", "#length(6)"))
    clauses = [
        "partition by k" if draw.random() < 0.6 else "",
        "measures " + ", ".join(f"{each} as m{number}" for number, each in enumerate(measures)),
        "all matches" if draw.random() < 0.2 else "",
        draw.choice(("", "", *(f"after match skip {to}" for to in ("to next row", "to current row", "past last row")))),
        f"pattern ({' '.join(parts)})",
        draw.choice(("", "", "", "interval 40 msec", "interval 40 msec or terminated")),
        f"define {', '.join(definitions)}" if definitions else "",
    ]
    return f"select * from A{draw.choice(('', '', '(v > 0)'))}{window} match_recognize ({' '.join(clauses)})"

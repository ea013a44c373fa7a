"""Random statements that use every window and clause, over the streams A, B and C."""

from dataclasses import dataclass

STREAMS = ("A", "B", "C")
TYPES = {stream: {"id": int, "k": str, "g": str, "v": int, "ts": int} for stream in STREAMS}

_SLIDING = (
    "time({p})",
    "length({n})",
    "ext_timed(ts, {p})",
    "unique(k)",
    "unique(k, g)",
    "firstunique(k)",
    "lastevent()",
    "firstevent()",
    "firstlength({n})",
    "firsttime(90 msec)",
    "keepall()",
    "time_accum({p})",
    "sort({n}, v desc, id)",
    "sort({n}, g, v)",
)
_BATCHES = (
    "time_batch({p})",
    "time_batch({p}, 7L)",
    "time_batch({p}, 'FORCE_UPDATE')",
    "time_batch({p}, 'START_EAGER')",
    "length_batch({n})",
    "time_length_batch({p}, {n})",
    "time_length_batch({p}, {n}, 'FORCE_UPDATE')",
    "ext_timed_batch(ts, {p})",
    "ext_timed_batch(ts, {p}, 0L)",
)
_WITH_PREV = ("time(", "length(", "ext_timed", "time_accum", "sort", "time_batch", "length_batch", "time_length")
_AGGREGATES = ("count(*)", "sum({}v)", "avg({}v)", "min({}v)", "max({}v)", "count(distinct {}g)", "count(1, {}v > 3)")
_SUBQUERIES = (
    "(select s.v from {s} s where s.k = {a}k)",
    "(select s.v from {s} s)",
    "(select max(s.v) from {s} s)",
    "(select count(*) from {s} s where s.k = {a}k and s.v > 2)",
    "(select sum(s.v) from {s} s where s.v > {a}v)",
    "exists (select * from {s} s where s.k = {a}k and s.v != {a}v)",
    "{a}v in (select s.v from {s} s)",
    "{a}v not in (select s.v from {s} s where s.k = {a}k)",
)


@dataclass
class Drawn:
    epl: str
    traits: set[str]


def events(draw, count, start):
    at = start
    for number in range(count):
        at += draw.choice((0, 0, 1, 5, 10, 10, 20, 20, 70))
        fields = {"id": number, "k": draw.choice("abc"), "g": draw.choice(("x", "y", None))}
        fields |= {"v": draw.choice((1, 2, 3, 4, 5, 6, None)), "ts": at - start + draw.choice((0, 0, 0, 25))}
        yield at, draw.choice("AABC"), fields


def _windows(draw, traits):
    def one(kinds):
        return draw.choice(kinds).format(p=f"{draw.choice((20, 30, 50))} msec", n=draw.randint(1, 4))

    chain = [one(draw.choice((_SLIDING, _SLIDING, _BATCHES)))]
    if draw.random() < 0.2:
        chain.insert(draw.randint(0, 1), one(("unique(k)", "firstunique(g)", "time(40 msec)", "length(3)")))
        traits.add("chain")
    if draw.random() < 0.2:
        chain.insert(0, "groupwin(k)")
    traits.update(window.partition("(")[0] for window in chain)
    traits.update({"batch"} if any("batch" in window for window in chain) else ())
    traits.update({"forced"} if any("'" in window for window in chain) else ())
    return chain


def _sources(draw, traits):
    """The from clause, its conditions for `where`, and what qualifies a field."""

    def stream(name, windowed=True):
        chain = _windows(draw, traits) if windowed else []
        if len(chain) == 1 + ("groupwin" in traits) and chain[-1].startswith(_WITH_PREV):
            traits.add("has places")
        return name + draw.choice(("", "", "(v > 1)")) + "".join(f"#{window}" for window in chain)

    if draw.random() < 0.7:
        windowed = draw.random() < 0.9
        traits.update(() if windowed else {"no window"})
        return f"{stream('A', windowed)} a", []
    traits.add("join")
    one_way = draw.random() < 0.25
    kind = draw.choice((",", ",", "inner join", "left outer join", "full outer join"))
    traits.update({"unidirectional"} if one_way else (), {"outer"} if "outer" in kind else ())
    text = f"{stream('A', not one_way)} a{' unidirectional' * one_way}"
    links = []
    for alias in "bc"[: draw.choice((1, 1, 1, 2))]:
        link = f"a.k = {alias}.k"
        text += f" {kind} {stream(draw.choice((alias.upper(),) * 4 + ('A',)))} {alias}"
        if kind == ",":
            links += [link] * (draw.random() < 0.8)
        else:
            text += f" on {link}"
    return text, links


def statement(draw):
    traits = set()
    sources, where = _sources(draw, traits)
    where += [draw.choice(("a.v > 2", "a.g = 'x'"))] * (draw.random() < 0.3)
    shape = draw.choice(("plain", "plain", "totals", "groups", "groups", "events", "grouped events", "rollup"))
    traits.add(shape)
    group = {"groups": draw.choice(("a.k", "a.g", "a.k, a.g")), "grouped events": "a.k", "rollup": "a.k, a.g"}.get(
        shape
    )
    columns = group.split(", ") if group else []
    if shape in ("plain", "events", "grouped events"):
        columns += ["a.id", "a.v"] + ["b.id"] * ("join" in traits)
        if draw.random() < 0.25 and "join" not in traits:
            look = draw.choice(("prev", "prior") if "has places" in traits else ("prior",))
            columns.append(f"{look}({draw.randint(0, 2) + (look == 'prior')}, a.id)")
            traits.add(look)
        if draw.random() < 0.25:
            source = draw.choice(STREAMS) + "".join(f"#{window}" for window in _windows(draw, set()))
            columns.append(draw.choice(_SUBQUERIES).format(s=source, a="a."))
            traits.add("subquery")
    if shape != "plain":
        pool = _AGGREGATES + ("first({}v)", "last({}v)") * ("join" not in traits and shape != "rollup")
        columns += [each.format("a.") for each in draw.sample(pool, 2)]
    selector = draw.choice(("", "", "irstream", "rstream"))
    distinct = draw.random() < 0.1
    if distinct and shape == "plain":
        columns = ["a.g"]
    text = f"select {selector} {'distinct ' * distinct}"
    text += ", ".join(f"{column} as c{number}" for number, column in enumerate(columns)) + f" from {sources}"
    text += f" where {' and '.join(where)}" if where else ""
    text += f" group by {draw.choice(('rollup', 'cube'))}({group})" if shape == "rollup" else ""
    text += f" group by {group}" if group and shape != "rollup" else ""
    if shape != "plain" and draw.random() < 0.25:
        text += " having count(*) > 1"
        traits.add("having")
    if draw.random() < 0.4:
        kind, counted = draw.choice(("", "all", "first", "last", "snapshot")), draw.random() < 0.25
        kind = "last" if kind == "snapshot" and "unidirectional" in traits else kind
        text += f" output {kind} every {'3 events' if counted else '40 msec'}"
        traits.update({"rate", kind or "every"}, {"counted"} if counted else ())
    if draw.random() < 0.2:
        sortable = [number for number, column in enumerate(columns) if "select" not in column]
        text += " order by " + ", ".join(f"c{n} {draw.choice(('', 'desc'))}" for n in reversed(sortable))
        text += draw.choice(("", " limit 2", " limit 1 offset 1"))
        traits.add("order")
    traits.update({selector or "istream"}, {"distinct"} if distinct else ())
    return Drawn(text, traits)

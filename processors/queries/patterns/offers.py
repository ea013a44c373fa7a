"""Brings a matcher the events that it may want, each with the keys under which something may be waiting for it.

An offered row is `(stamp, place, event, *keys)`. It has a key for each offer, which is None where the event does
not qualify. Rows of one place meet on one partition.
"""

from dataclasses import dataclass
from operator import itemgetter

from processors.expressions.code import Code, Function, indented
from processors.expressions.tree import Expr
from processors.queries.operators.base import Context, Flows, Node, Operator, Reject
from processors.queries.operators.routing import Applying
from processors.queries.placement import Flow, Site, identity
from processors.stamps import LOW, SHIFT, Row, merged
from processors.state.packing import encode
from schemas.limits import MAX_MATCH_BYTES

FIRST_KEY = 3
TOO_LARGE = f"a match was given up, as it has more than {MAX_MATCH_BYTES} bytes"
_NULL_KEY = 'b""'  # no value has this key


@dataclass(frozen=True)
class Offer:
    stream: str
    condition: Expr
    key: Expr
    takes_null: bool = False  # or else an event whose key is null does not qualify
    reads_event: bool = True


@dataclass(kw_only=True)
class OfferNode(Node):
    input: str
    query: str
    offer: Function

    def start(self, context: Context) -> Operator:
        return Applying(self.offer, self.input, self.id, context.rejecter(query=self.query))


@dataclass(kw_only=True)
class MatcherNode(Node):
    query: str
    inputs: list[str]
    spread: bool

    def offered(self, flows: Flows) -> list[Row]:
        return merged([flows[name] for name in self.inputs])


def match_stamp(stamp: int, partition: int) -> int:
    """That of a match which an event or timer with this stamp completes. It follows the timers of its millisecond."""
    return max(stamp, stamp & ~LOW | 1 + partition)


def within_limit(matches: list[Row], reject: Reject) -> list[Row]:
    """Those that a window could hold."""
    if not matches or len(encode(matches)) <= MAX_MATCH_BYTES:
        return matches
    kept = []
    for match in matches:
        if len(encode(match[1])) <= MAX_MATCH_BYTES:
            kept.append(match)
        else:
            reject(match[0], TOO_LARGE, None)
    return kept


def plan_offers(site: Site, owner: str, offers: list[Offer], places: list[Expr | None] | None) -> list[Flow]:
    """Flows of offered rows, in one stage. Without places they are at home; a place that is None is anywhere."""
    flows = []
    streams = {offer.stream: site.flow_of(offer.stream) for offer in offers}
    origin = {"query": site.query}
    for stream in sorted(streams, key=site.rank_of):
        flow = streams[stream]
        own = [number for number, offer in enumerate(offers) if offer.stream == stream]
        stays = places is None or all(places[number] in (None, *flow.by) for number in own)
        offer = _compiled(offers, {number: None if stays or not places else places[number] for number in own})
        name = identity("offers", owner, flow.name, stays)
        site.graph.add(OfferNode(id=name, stage=flow.stage, input=flow.name, query=site.query, offer=offer))
        flow = Flow(name, flow.stage, flow.spread)
        if places is None:
            flow = site.graph.to_home(flow, origin)
        elif not stays:
            keys = {places[number] or Expr("place") for number in own}
            flow = site.graph.by_key(flow, keys.pop() if len(keys) == 1 else Expr("place"), _places, {"stream": stream})
        flows.append(flow)
    stage = max((flow.stage for flow in flows), default=0)
    return [site.graph.at_stage(flow, stage, origin) for flow in flows]


def _places(rows: list[Row]) -> list[object]:
    return list(map(itemgetter(1), rows))


def _compiled(offers: list[Offer], places: dict[int, Expr | None]) -> Function:
    """For one stream. `places` has the offers that read it, by number."""
    code = Code()
    event = "e0" if any(offers[number].reads_event for number in places) else "None"
    lines = []
    if any(part.op == "now" for n in places for each in (offers[n].condition, offers[n].key) for part in each.walk()):
        lines.append(f"now_ms = s >> {SHIFT}")
    for number in places:
        offer = offers[number]
        key = code.value(offer.key)
        key = f"({_NULL_KEY} if (k := {key}) is None else k)" if offer.takes_null else key
        lines.append(f"k{number} = {key} if {code.holds(offer.condition)} else None")
    sources = {number: code.value(Expr("key", (place,))) if place else "None" for number, place in places.items()}
    if len(set(places.values())) == 1:
        keys = ", ".join(f"k{number}" if number in places else "None" for number in range(len(offers)))
        wanted = " or ".join(f"k{number} is not None" for number in places)
        lines.append(f"if {wanted}: offered.append((s, {sources[min(places)]}, {event}, {keys}))")
    else:
        lines.append("copies = {}")
        for number, place in sources.items():
            copy = f"copies.setdefault(place := {place}, [s, place, {event}{', None' * len(offers)}])"
            lines.append(f"if k{number} is not None: {copy}[{FIRST_KEY + number}] = k{number}")
        lines.append("offered += map(tuple, copies.values())")
    body = ["try:", *indented(lines), "except BadValue as error: reject(s, error, e0)"]
    return code.function("rows, reject", ["offered = []", "for s, e0 in rows:", *indented(body), "return offered"])

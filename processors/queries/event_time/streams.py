"""Finds the streams that run on event time, and plans their clocks."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from processors.queries.binder import Bound
from processors.queries.event_time.clock import BroadcastNode, ClockNode, marks_of
from processors.queries.event_time.dating import DatingNode, reports_of
from processors.queries.event_time.settings import timing_of
from processors.queries.placement import Flow, Graph, identity
from processors.queries.syntax import streams_read
from schemas.catalog import App
from schemas.errors import QueryError


@dataclass(frozen=True)
class Origin:
    """Where some of a stream's dated rows come from: its clock, or a statement that inserts them."""

    id: str
    rows: Flow

    @property
    def marks(self) -> Flow:
        return Flow(marks_of(self.rows.name), self.rows.stage, self.rows.spread)


def to_all(graph: Graph, flow: Flow) -> Flow:
    node = graph.add(BroadcastNode(id=identity("all", flow.name), stage=flow.stage, input=flow.name))
    return Flow(node.id, flow.stage + 1, spread=True)


class TimedStreams:
    """Takes every statement by `admit`, writers before readers, and then gives the streams' origins."""

    def __init__(self, graph: Graph, name: str, app: App, sent_to: Callable[[str], Flow]) -> None:
        self._graph = graph
        self._name = name
        self._app = app
        self._sent_to = sent_to
        self._clocks: dict[str, frozenset[str]] = {}  # by written stream: the declared streams that its times come from
        self._peers: defaultdict[str, set[str]] = defaultdict(set)
        self.inserted: defaultdict[str, list[Origin]] = defaultdict(list)

    def admit(self, bound: Bound) -> bool:
        """Whether the statement runs on event time. Refuses one that mixes the two kinds."""
        timed = [stream for stream in bound.reads if self._clocks_of(stream)]
        if timed and (others := [stream for stream in bound.reads if stream not in timed]):
            named = [source for source in streams_read(bound.sources) if source.stream == others[0]]
            reason = f"'{timed[0]}' runs on event time and '{others[0]}' on the time of arrival"
            hint = f"declare `time` for '{others[0]}' too"
            raise QueryError(f"{reason}, which cannot be mixed; {hint}", *(named or bound.sources)[0].position)
        clocks = frozenset[str]().union(*map(self._clocks_of, timed))
        for stream in clocks:
            self._peers[stream] |= clocks
        if insert := bound.insert:
            known = self._clocks_of(insert.stream)
            if (known or insert.stream in self._clocks) and bool(known) != bool(clocks):
                kinds = ("the time of arrival", "event time")
                reason = f"the statement runs on {kinds[bool(clocks)]}, but '{insert.stream}' on {kinds[bool(known)]}"
                raise QueryError(f"{reason}; insert into another stream", *insert.position)
            self._clocks[insert.stream] = known | clocks
        return bool(clocks)

    def origins(self, stream: str) -> list[Origin]:
        dated, timing = self._dated(stream), timing_of(self._app.stream(stream))
        if timing is None:
            return self.inserted[stream]
        reports = {self._clock_id(peer): self._reports(peer, dated.spread) for peer in sorted(self._peers[stream])}
        stage = max(flow.stage for flow in reports.values())
        clock = ClockNode(
            id=self._clock_id(stream),
            stage=stage,
            input=self._graph.at_stage(dated, stage, {"stream": stream}).name,
            stream=stream,
            timing=timing,
            spread=dated.spread,
            reports={peer: self._graph.at_stage(flow, stage, {"clock": stream}).name for peer, flow in reports.items()},
        )
        flow = dataclasses.replace(dated, name=self._graph.add(clock).id, stage=stage)
        return [Origin(clock.id, flow), *self.inserted[stream]]

    def lineage(self, stream: str) -> list[str]:
        """Changes whenever one of the clocks behind the stream starts afresh."""
        return sorted(map(self._clock_id, self._clocks_of(stream)))

    def _clocks_of(self, stream: str) -> frozenset[str]:
        return self._clocks.get(stream) or frozenset([stream] if self._app.stream(stream).time else [])

    def _clock_id(self, stream: str) -> str:
        entry = self._app.stream(stream)
        timing = timing_of(entry)
        assert timing
        return identity("clock", self._name, stream, entry.key, timing.field, timing.lateness_ms)

    def _dated(self, stream: str) -> Flow:
        sent, field = self._sent_to(stream), self._app.stream(stream).time
        node = DatingNode(id=identity("dating", sent.name), stage=0, input=sent.name, stream=stream, field=field)
        return dataclasses.replace(sent, name=self._graph.add(node).id)

    def _reports(self, stream: str, everywhere: bool) -> Flow:
        dated = self._dated(stream)
        reports = Flow(reports_of(dated.name), spread=dated.spread)
        return to_all(self._graph, reports) if everywhere else self._graph.to_home(reports, {"clock": stream})

"""Plans the operators that find a source's matches."""

from processors.queries.parsing.base import unsupported
from processors.queries.placement import Flow, Site
from processors.queries.syntax import Matcher


def plan_matches(site: Site, matcher: Matcher, since_ms: int) -> Flow:
    """A flow with an event for each match. Its name changes whenever its state would start afresh."""
    raise unsupported("a pattern", matcher.position)

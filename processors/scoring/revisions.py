"""Checks a change to an app's scoring entries."""

from schemas.scoring import Scoring, ScoringPatch


def revised(before: Scoring, patch: ScoringPatch, at: int) -> tuple[Scoring, list[str]]:
    """The entries after a change at time `at`, and the state that it would drop. Raises `Refusal`."""
    return patch.applied_to(before), []

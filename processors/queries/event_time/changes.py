"""What a change to the catalog does to a statement's clock."""


def stranded(before: dict[str, str] | None, after: dict[str, str] | None) -> str | None:
    """Why a statement must start afresh, if it must. It takes entries of `Plan.waiting`."""
    if before is None or after is None:
        return None if before == after else "would change between event time and the time of arrival"
    kept = before.keys() & after.keys()
    if not kept or any(before[stream] != after[stream] for stream in kept):
        return "would lose its clock and the events that wait for their turn"
    return None

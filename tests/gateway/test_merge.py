from hypothesis import given
from hypothesis import strategies as st

from ingest.results.merge import PAGE_BYTES, EarliestRows, Row

SMALL, LARGE = b"{}", b" " * (PAGE_BYTES // 2 + 1)


@given(
    arrivals=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.booleans()), max_size=40),
    limit=st.integers(1, 6),
    in_time_order=st.booleans(),
)
def test_pages_give_every_row_once_in_order(
    arrivals: list[tuple[int, int, bool]], limit: int, in_time_order: bool
) -> None:
    clocks = [0] * 4
    rows = []
    for offset, (partition, step, large) in enumerate(arrivals):
        clocks[partition] = clocks[partition] + step if in_time_order else step
        rows.append(Row(clocks[partition], partition, offset, LARGE if large else SMALL, False))

    paged, unread = [], rows
    while unread:
        earliest = EarliestRows(limit)
        for row in unread:
            earliest.offer(row)
        page = earliest.rows()
        assert 0 < len(page) <= limit
        assert sum(len(row.json) for row in page) <= PAGE_BYTES
        paged += page
        unread = [row for row in unread if row.offset >= earliest.resume_at.get(row.partition, len(rows))]

    assert sorted(paged, key=lambda row: row.partition) == sorted(rows, key=lambda row: row.partition)
    if in_time_order:
        assert paged == sorted(rows)

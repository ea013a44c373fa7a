import asyncio

from hypothesis import given
from hypothesis import strategies as st

from ingest.store.merge import merged_items
from schemas.reads import FindEvents, Item, Page


def source(scanned, wanted, effort):
    """A partition that looks at few positions for a page, of which not all match."""

    async def ask(read):
        left = [position for position in sorted(scanned) if read.after is None or position > read.after]
        seen = left[: min(effort, read.limit)]
        return Page([Item(each, b"") for each in seen if each in wanted], seen[-1] if seen != left else None)

    return ask


@given(
    st.dictionaries(st.binary(max_size=2), st.tuples(st.integers(0, 3), st.booleans())),
    st.lists(st.integers(1, 5), min_size=1, max_size=4),
    st.none() | st.integers(0, 12),
    st.none() | st.binary(max_size=1),
)
def test_pages_merge_into_the_sorted_whole(stored, efforts, limit, after):
    wanted = {position for position, (_, matches) in stored.items() if matches}
    sources = [
        source([position for position, (home, _) in stored.items() if home % len(efforts) == number], wanted, effort)
        for number, effort in enumerate(efforts)
    ]

    async def gather():
        return [run async for run in merged_items(sources, FindEvents(app="a", channel="", after=after), limit)]

    runs = asyncio.run(gather())
    assert all(runs)
    expected = sorted(position for position in wanted if after is None or position > after)[:limit]
    assert [item.position for run in runs for item in run] == expected

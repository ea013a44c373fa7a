"""The scoring of every app on one partition. It is `Partition.scoring`."""

from collections import Counter

from schemas.reads import BidAnswer, BidQuestion, Page, ScoringRead


class Desk:
    def __init__(self) -> None:
        self.failures: Counter[tuple[str, str]] = Counter()  # scores left out, by app and model; the runtime drains it

    def bid(self, question: BidQuestion) -> BidAnswer:
        """Price from the live state, between any two steps of the partition, even while a commit is under way."""
        raise NotImplementedError

    def answer(self, read: ScoringRead) -> Page:
        """Read the live state. The caller first lets the partition catch up."""
        raise NotImplementedError

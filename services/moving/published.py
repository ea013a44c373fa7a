"""Tells the output that the old installation has published from what it still owed."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from processors.effects import Effects, Results
from schemas.topics import Topics


@dataclass
class Published:
    """All that was made before `until`, and the later records that are counted.

    They are counted by topic, time and key. Values would not do: with other partitions, the events of one millisecond
    come in another order, and so a running total passes through other values.
    """

    topics: Topics
    until: int
    _later: Counter[int] = field(default_factory=Counter)  # by hash, as there may be millions

    def count(self, topic: str, at: int, key: bytes | None) -> None:
        self._later[hash((topic, at, key))] += 1

    def remainder(self, effects: Effects, kept_topics: Collection[str]) -> Effects:
        """The rows, rejections and scores that are still to be published. Each record is to be shown once."""
        topics, owed = self.topics, Effects()

        def is_owed(topic: str, made_at: int, at: int, key: bytes | None) -> bool:
            if made_at < self.until or topic not in kept_topics:
                return False
            if self._later[name := hash((topic, at, key))]:
                self._later[name] -= 1
                return False
            owed.rows += 1
            return True

        def owed_rows(results: Results, made_at: int | None) -> Results:
            topic = topics.results(results.app, results.query)
            return results._replace(
                rows=[row for row in results.rows if is_owed(topic, made_at or row[0], row[0], row[2])]
            )

        owed.results = [owed_rows(each, None) for each in effects.results if each.rows]
        owed.dated_results = [(made_at, owed_rows(each, made_at)) for made_at, each in effects.dated_results]
        owed.rejected = [
            each for each in effects.rejected if is_owed(topics.rejected(each.app), each.at, each.at, None)
        ]
        for app, scores in effects.scores.items():
            owed.scores[app] = [each for each in scores if is_owed(topics.scores(app), each[0], each[0], each[1])]
        return owed

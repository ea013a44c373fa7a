"""Names of an installation's topics, consumer group and transactional ids."""

from dataclasses import dataclass

# Every result record has this header, with one of the two values.
ROW_HEADER = "headrace.row"
ENTERING = b"entering"
LEAVING = b"leaving"
# A row on event time has that time here, in decimal. Its record's timestamp stays recent, for Kafka's retention.
AT_HEADER = "headrace.at"
# Starts each key in the changelog, and no text. So a stray record is not restored, and compacts no state away.
STATE_KEY = b"\xc1\xc1"


@dataclass(frozen=True)
class Topics:
    prefix: str = "headrace"

    @property
    def events(self) -> str:
        return f"{self.prefix}.events"

    @property
    def shuffle(self) -> str:
        return f"{self.prefix}.shuffle"

    @property
    def changelog(self) -> str:
        return f"{self.prefix}.changelog"

    @property
    def catalog(self) -> str:
        return f"{self.prefix}.catalog"

    @property
    def partitioned(self) -> tuple[str, str, str]:
        """Those that share the installation's partition count."""
        return self.events, self.shuffle, self.changelog

    @property
    def installation(self) -> str:
        return f"{self.prefix}.installation"

    @property
    def cursors(self) -> str:
        return f"{self.prefix}.cursors"

    @property
    def resends(self) -> str:
        return f"{self.prefix}.resends"

    @property
    def worker_group(self) -> str:
        return f"{self.prefix}.workers"

    @property
    def archiver_group(self) -> str:
        return f"{self.prefix}.archivers"

    @property
    def reader_group(self) -> str:
        """Never joined, but a consumer has to name a group."""
        return f"{self.prefix}.readers"

    def transactional_id(self, partition: int) -> str:
        return f"{self.prefix}.partition-{partition}"

    def results(self, app: str, query: str) -> str:
        return f"{self.prefix}.{app}.results.{query}"

    def entities(self, app: str) -> str:
        return f"{self.prefix}.{app}.entities"

    def scores(self, app: str) -> str:
        return f"{self.prefix}.{app}.scores"

    def rejected(self, app: str) -> str:
        return f"{self.prefix}.{app}.rejected"

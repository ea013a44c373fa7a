"""How many bytes each table and log holds, kept up as they are written."""

from collections import Counter
from collections.abc import Iterable, Iterator

SIZES = b"#"  # starts the keys under which they are stored


class Sizes:
    """By the prefix of each structure."""

    def __init__(self, stored: Iterable[tuple[bytes, bytes]]) -> None:
        self._bytes = Counter({key.removeprefix(SIZES): int.from_bytes(value) for key, value in stored})
        self._sealed: dict[bytes, int] = {}  # of those that have changed since
        self.total = self._bytes.total()

    def add(self, prefix: bytes, change: int) -> None:
        if change:
            self._sealed.setdefault(prefix, self._bytes[prefix])
            self._bytes[prefix] += change
            self.total += change

    def drop(self, prefix: bytes) -> None:
        for each in [each for each in self._bytes if each.startswith(prefix)]:
            self.add(each, -self._bytes[each])

    def revert(self, prefixes: tuple[bytes, ...]) -> None:
        for each, size in self._sealed.items():
            if each.startswith(prefixes):
                self.add(each, size - self._bytes[each])

    def grouped(self, length: int) -> Counter[bytes]:
        """By the first bytes of their prefixes."""
        found = Counter[bytes]()
        for prefix, size in self._bytes.items():
            found[prefix[:length]] += size
        return found

    def seal(self) -> Iterator[tuple[bytes, bytes | None]]:
        """What has to be written."""
        changed, self._sealed = self._sealed, {}
        for prefix, before in changed.items():
            if (size := self._bytes[prefix]) <= 0:
                del self._bytes[prefix]
            if size != before:
                yield SIZES + prefix, size.to_bytes(8) if size > 0 else None

"""Recognises the slices of a request that was sent again, by the same rule as the workers."""

from collections import defaultdict
from hashlib import blake2b

from schemas.limits import RETRY_MEMORY_MS

_DIGEST_BYTES = 12
_TIME_BYTES = 6
_ENTRY_BYTES = _TIME_BYTES + _DIGEST_BYTES


def digest_of(retry_id: bytes) -> bytes:
    return blake2b(retry_id, digest_size=_DIGEST_BYTES).digest()


class RetryIds:
    """A day has millions, so they are packed in 4,096 buckets, oldest first. A dict would take six times the memory."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def remember(self, digest: bytes, at: int) -> None:
        self._bucket(digest).extend(at.to_bytes(_TIME_BYTES) + digest)

    def is_repeat(self, digest: bytes, at: int) -> bool:
        bucket = self._bucket(digest)
        while bucket and int.from_bytes(bucket[:_TIME_BYTES]) <= at - RETRY_MEMORY_MS:
            del bucket[:_ENTRY_BYTES]
        return digest in bucket

    def _bucket(self, digest: bytes) -> bytearray:
        return self._buckets[digest[0] << 4 | digest[1] >> 4]

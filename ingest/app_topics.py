"""Makes topics of an app ready before this gateway first writes what leads to them."""

import asyncio
from collections.abc import Callable


class AppTopics:
    """`make` blocks."""

    def __init__(self, make: Callable[[str], None]) -> None:
        self.ready: set[str] = set()
        self._make = make
        self._making = asyncio.Lock()

    async def ensure(self, app: str) -> None:
        if app not in self.ready:
            async with self._making:
                if app not in self.ready:
                    await asyncio.to_thread(self._make, app)
                    self.ready.add(app)

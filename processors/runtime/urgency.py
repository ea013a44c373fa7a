"""While bids are arriving, a worker trades some throughput for a prompt answer."""

import asyncio
import sys

_CALM_AFTER_S = 5.0
# The event loop waits this long for a commit's thread to give up the interpreter, after every system call.
_SWITCH_INTERVAL_S = 0.0001
_LOOP_ROUNDS_PER_BID = 3  # to read it, to wake its task, and to answer


class Urgency:
    def __init__(self) -> None:
        self.bidding = False
        self._noticed = False
        self._calm_interval_s = sys.getswitchinterval()

    def notice_bid(self) -> None:
        self._noticed = True
        if not self.bidding:
            self._review()

    async def give_way(self) -> None:
        for _ in range(_LOOP_ROUNDS_PER_BID if self.bidding else 1):
            await asyncio.sleep(0)

    def _review(self) -> None:
        self.bidding, self._noticed = self._noticed, False
        sys.setswitchinterval(_SWITCH_INTERVAL_S if self.bidding else self._calm_interval_s)
        if self.bidding:
            asyncio.get_running_loop().call_later(_CALM_AFTER_S, self._review)

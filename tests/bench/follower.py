"""Follows a result topic, and notes when each committed row could be read."""

import threading
import time

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END


class Follower:
    """It decodes nothing, to stay out of the way of what is measured."""

    def __init__(self, broker, topic, from_end=False):
        self.batches = []  # (monotonic time, values)
        self.newest_time = None  # the engine time of the row that was read last
        self._consumer = broker.consumer(topic, OFFSET_END if from_end else OFFSET_BEGINNING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()
        self._consumer.close()

    def _follow(self):
        while not self._closing.is_set():
            if rows := [message for message in self._consumer.consume(10_000, 0.005) if message.error() is None]:
                self._note(rows)

    def _note(self, rows):
        self.batches.append((time.monotonic(), [row.value() for row in rows]))
        self.newest_time = rows[-1].timestamp()[1]

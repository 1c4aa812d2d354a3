"""The live queue policy: nobody waits to put, and the oldest item makes way."""

import threading
from collections import deque


class Newest[Item]:
    """A queue that holds only the last `size` items, and counts those that it drops."""

    def __init__(self, size: int = 1) -> None:
        self._items: deque[Item] = deque(maxlen=size)
        self._changed = threading.Condition()
        self.dropped = 0

    def put(self, item: Item) -> None:
        with self._changed:
            self.dropped += len(self._items) == self._items.maxlen
            self._items.append(item)
            self._changed.notify()

    def take(self, timeout: float = 0) -> Item | None:
        with self._changed:
            return self._items.popleft() if self._changed.wait_for(self.__len__, timeout) else None

    def clear(self) -> None:
        with self._changed:
            self._items.clear()

    def __len__(self) -> int:
        return len(self._items)

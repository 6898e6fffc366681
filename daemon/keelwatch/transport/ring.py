"""The blocks that an adapter holds until the service acknowledges them."""

from collections import deque
from typing import Final

from keelwatch.transport.frames import Frame

OVERHEAD: Final = 400
"""What Python needs for a frame beside its samples, in bytes."""
MAX_IN_FLIGHT: Final = 512


class Ring:
    """A go-back-N window over a queue of bounded size. It has no socket, clock or lock."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._frames: deque[Frame] = deque()
        self._size = 0
        self._cursor = 0
        self.oldest = 0
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def end(self) -> int:
        """The number that the next block gets."""
        return self.oldest + len(self._frames)

    @property
    def in_flight(self) -> int:
        return self._cursor - self.oldest

    @property
    def pressed(self) -> bool:
        """Whether an acknowledgement is needed soon, for sending or for storing to go on."""
        return self.in_flight >= MAX_IN_FLIGHT // 2 or self._size > self._capacity // 2

    def has_room(self, frame: Frame) -> bool:
        return not self._frames or self._size + _size(frame) <= self._capacity

    def append(self, frame: Frame) -> None:
        while not self.has_room(frame):
            self.release(self.oldest + 1)
            self.dropped += 1
        self._frames.append(frame)
        self._size += _size(frame)

    def release(self, before: int) -> None:
        while self._frames and self.oldest < before:
            self._size -= _size(self._frames.popleft())
            self.oldest += 1
        self._cursor = max(self._cursor, self.oldest)

    def unsent(self) -> Frame | None:
        waiting = self.in_flight < min(len(self._frames), MAX_IN_FLIGHT)
        return self._frames[self.in_flight] if waiting else None

    def mark_sent(self) -> None:
        self._cursor += 1

    def rewind(self, seq: int) -> None:
        self._cursor = max(self.oldest, min(self._cursor, seq))


def _size(frame: Frame) -> int:
    return len(frame.values) + len(frame.times) + OVERHEAD

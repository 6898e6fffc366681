"""Sends an adapter's samples to the service, and never makes acquisition wait."""

import atexit
import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, Self

import numpy as np
import zmq
from msgspec.structs import replace
from numpy.typing import ArrayLike

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block
from keelwatch.transport import frames
from keelwatch.transport.addresses import Endpoint, Remote
from keelwatch.transport.ring import Ring
from keelwatch.transport.stamps import Stamper
from keelwatch.transport.wire import BadFrame, encode

RESEND_AFTER: Final = 2.5
"""Seconds. The service acknowledges about once a second."""
MAX_AGE: Final = 86_400
"""Seconds from now, beyond which a live time must be on some other clock."""
MAX_PAYLOAD: Final = frames.MAX_FRAME // 4

log = logging.getLogger(__name__)


def boot_id() -> str:
    """Names this computer's monotonic clock, which starts again at each boot."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Publisher:
    """One source of samples. A thread sends them, and again until the service acknowledges them.

    Times are on `time.monotonic_ns()`. For a log or a simulation, which has times of its own and
    any speed, pass `live=False`. `capacity` is the size of the ring buffer in bytes.
    """

    def __init__(
        self,
        source: str,
        channels: Sequence[str] = (),
        *,
        units: Sequence[str] = (),
        rate: float | None = None,
        state_dir: str | Path | None = None,
        remote: Remote | None = None,
        live: bool = True,
        capacity: int = 32 << 20,
    ) -> None:
        self.source, self.run = source, secrets.token_hex(8)
        self.endpoint = Endpoint(state_dir, remote)
        self._channels, self._units = tuple(channels), tuple(units)
        self._stamper = Stamper(rate)
        self._live = live
        self._clock = boot_id() if live else "log"
        self._checked: object = None
        self._ring = Ring(capacity)
        self._changed = threading.Condition()
        self._reached = threading.Event()
        self._waiters = 0
        self._refusal = ""
        self._closed = False
        self._resend_at = 0.0
        # With `immediate`, nothing queues for an absent service, so `sent` in a frame stays true.
        self._socket = self.endpoint.connect(zmq.DEALER, "samples", immediate=1, sndhwm=32)
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._thread = threading.Thread(target=self._serve, name="keelwatch-publisher", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.close(1.0 if error else 10.0)

    @property
    def pending(self) -> int:
        """Blocks that are not yet acknowledged."""
        return len(self._ring)

    @property
    def dropped(self) -> int:
        """Blocks pushed out of a full ring. The service reports those that it never got."""
        return self._ring.dropped

    def connected(self, timeout: float | None = 0.0) -> bool:
        """Whether a service has been reached yet. Sending does not need to wait for that."""
        return self._reached.wait(timeout)

    def send(self, values: ArrayLike, times: ArrayLike | None = None) -> None:
        """One row, or rows by channels, read just now or at `times` in seconds. NaN is missing."""
        rows = np.asarray(values)
        rows = rows if rows.dtype == np.float32 else rows.astype(np.float64)
        if rows.ndim < 2:
            rows = rows.reshape((-1, 1) if len(self._channels) == 1 else (1, -1))
        if not rows.size:
            return
        if times is None:
            stamps = self._stamper.stamp(len(rows), time.monotonic_ns())
        else:
            seconds = np.atleast_1d(np.asarray(times, np.float64))
            if not (np.abs(seconds) < frames.MAX_TIME / SECOND).all():
                raise KeelwatchError("`times` must be finite, and in seconds")
            if self._live and abs(seconds[-1] - time.monotonic()) > MAX_AGE:
                raise KeelwatchError("`times` must be on time.monotonic(), unless `live=False`")
            stamps = np.rint(seconds * SECOND).astype(np.int64)
        block = Block(
            source=self.source,
            channels=self._channels,
            units=self._units,
            times=stamps,
            values=rows,
        )
        self.publish(block, wait=not self._live)

    def publish(self, block: Block, *, wait: bool = False) -> None:
        """Queue a block. A full ring drops its oldest, unless this may `wait` for room."""
        if block.values.shape != (len(block.times), len(block.channels)):
            raise KeelwatchError(
                f"{self.source}: values of shape {block.values.shape} do not fit "
                f"{len(block.times)} times and {len(block.channels)} channels"
            )
        utc = block.utc
        if self._live and utc is None:
            utc = time.time_ns() - time.monotonic_ns()
        for piece in _pieces(replace(block, source=self.source, utc=utc)):
            frame = frames.pack(piece, run=self.run, seq=0, clock=self._clock)
            self._check(frame)
            with self._changed:
                while wait and not self._ring.has_room(frame):
                    self._wait(None)
                self._ring.append(replace(frame, seq=self._ring.end))
                self._wake()

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every block is acknowledged, and say whether that happened in time."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._changed:
            while self._ring and (deadline is None or time.monotonic() < deadline):
                self._wait(deadline and deadline - time.monotonic())
            return not self._ring

    def close(self, timeout: float = 2.0) -> None:
        if self._closed:
            return
        atexit.unregister(self.close)
        with suppress(KeelwatchError):
            self.flush(timeout)
        with self._changed:
            self._wake()
            self._closed = True
        self._thread.join()
        os.close(self._bell)
        if self._ring:
            log.warning("%s: %d blocks were never acknowledged", self.source, len(self._ring))

    def _check(self, frame: frames.Frame) -> None:
        """Refuse here, in the caller's thread, what the service would refuse out of sight."""
        if (names := (frame.channels, frame.units)) != self._checked:
            try:
                frames.unpack(frames.decode_frame(encode(frame)))
            except BadFrame as error:
                raise KeelwatchError(f"{self.source}: cannot send this block: {error}") from None
            self._checked = names

    def _wake(self) -> None:
        if self._closed:
            raise KeelwatchError(f"{self.source}: the publisher is closed")
        os.eventfd_write(self._bell, 1)

    def _wait(self, timeout: float | None) -> None:
        if self._refusal:
            raise KeelwatchError(f"the service refuses {self.source}: {self._refusal}")
        if self._ring.in_flight == len(self._ring):
            self._ring.rewind(self._ring.end - 1)  # Sent again, to ask for its acknowledgement.
        self._waiters += 1
        try:
            self._wake()
            self._changed.wait(timeout)
        finally:
            self._waiters -= 1

    # The rest runs in the thread, which alone touches the socket.

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._bell, zmq.POLLIN)
        with self._socket:
            while True:
                with self._changed:
                    if self._closed:
                        return
                    with suppress(BlockingIOError):
                        os.eventfd_read(self._bell)
                    self._read_acks()
                    blocked = not self._transmit()
                if not self._reached.is_set() and self._socket.poll(0, zmq.POLLOUT):
                    self._reached.set()
                blocked |= not self._reached.is_set()
                poller.register(self._socket, zmq.POLLIN | (zmq.POLLOUT if blocked else 0))
                poller.poll(500)

    def _read_acks(self) -> None:
        while self._socket.poll(0):
            try:
                ack = frames.decode_ack(self._socket.recv())
            except BadFrame as error:
                ack = frames.Ack(error=f"its answer cannot be read: {error}")
            if ack.error:
                if ack.error != self._refusal:
                    log.error("the service refuses %s: %s", self.source, ack.error)
                self._refusal = ack.error
                self._changed.notify_all()
            elif ack.next > self._ring.oldest:
                self._ring.release(ack.next)
                self._refusal, self._resend_at = "", time.monotonic() + RESEND_AFTER
                self._changed.notify_all()
            if ack.resend is not None:
                self._ring.rewind(ack.resend)

    def _transmit(self) -> bool:
        """Send what is due. False if the socket has no room, or no peer."""
        ring = self._ring
        if not ring.in_flight or time.monotonic() > self._resend_at:
            ring.rewind(ring.oldest)
            self._resend_at = time.monotonic() + RESEND_AFTER
        while frame := ring.unsent():
            frame = replace(
                frame,
                oldest=ring.oldest,
                dropped=ring.dropped,
                urgent=ring.pressed or (self._waiters > 0 and frame.seq == ring.end - 1),
                sent=time.monotonic_ns() if self._live else None,
            )
            try:
                self._socket.send(encode(frame), zmq.DONTWAIT)
            except zmq.Again:
                return False
            ring.mark_sent()
        return True


def _pieces(block: Block) -> Iterator[Block]:
    row = 8 + block.values.itemsize * len(block.channels)
    step = min(frames.MAX_ROWS, max(1, MAX_PAYLOAD // row))
    for start in range(0, len(block.times), step):
        rows = slice(start, start + step)
        yield replace(block, times=block.times[rows], values=block.values[rows])

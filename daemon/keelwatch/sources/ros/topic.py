"""What every container of ROS messages provides."""

from collections.abc import Iterator

from msgspec import Struct


class Topic(Struct, frozen=True, eq=False):
    name: str
    type: str
    encoding: str
    """Of its messages: `ros1` or `cdr`."""
    definition: str = ""
    """Of its type and those inside it, if the recording has that."""
    distribution: str = ""


type Messages = Iterator[tuple[Topic, int, bytes]]
"""Each with the time at which it was recorded."""

"""A ROS recording: one file, or the folder of a ROS 2 bag."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from keelwatch.errors import KeelwatchError
from keelwatch.messages import SECOND, Block
from keelwatch.sources import packed
from keelwatch.sources.ros.bag import read_bag
from keelwatch.sources.ros.db3 import read_db3
from keelwatch.sources.ros.decoder import Decoder, Undecodable
from keelwatch.sources.ros.mcap import read_mcap
from keelwatch.sources.ros.topic import Messages, Topic
from keelwatch.sources.series import Gatherer, MessageLog, Wanted

_CONTAINERS: dict[bytes, Callable[[Path, Wanted, Counter[str]], Messages]] = {
    b"#ROSB": read_bag,
    b"SQLit": read_db3,
    b"\x89MCAP": read_mcap,
}
# In the standard messages, -1 in one of these fields means that others hold no reading.
_VOIDS = {
    ".orientation_covariance[0]": (".orientation.",),
    ".angular_velocity_covariance[0]": (".angular_velocity.",),
    ".linear_acceleration_covariance[0]": (".linear_acceleration.",),
    ".status.status": (".latitude", ".longitude", ".altitude"),
}


def bag_parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag in order, or none. One that was never closed has no metadata."""
    parts = [each for each in folder.iterdir() if packed.suffix(each) in (".db3", ".mcap")]
    numbered = re.compile(rf"{re.escape(folder.resolve().name)}_\d+\.")
    if not (folder / "metadata.yaml").exists() and not all(numbered.match(p.name) for p in parts):
        return []
    # rosbag2 leaves an unpacked copy beside a compressed part that it has played.
    parts = [each for each in parts if each.with_suffix("") not in parts and each.name[0] != "."]
    return sorted(parts, key=lambda part: [int(each) for each in re.findall(r"\d+", part.stem)])


class RosLog(MessageLog):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._parts = bag_parts(path) if path.is_dir() else [path]

    def read(self, wanted: Wanted) -> Iterator[list[Block]]:
        gatherer, decoders = Gatherer(self.skipped), dict[Topic, Decoder]()
        for topic, time, data in self._messages(wanted):
            if (decoder := decoders.get(topic)) is None:
                decoder = decoders[topic] = Decoder(topic, self._parts[0].parent)
                # A simulation's clock starts from zero.
                gatherer.utc = 0 if 10**9 < time // SECOND < 4 * 10**9 else None
            try:
                fields, time, values = decoder.decode(time, data)
            except Undecodable as reason:
                self.skipped[str(reason)] += 1
                continue
            if not values:
                self.text.add(topic.name)
            elif not 0 <= time < 1 << 62:
                self.skipped[f"damaged message on {topic.name}"] += 1
            elif gatherer.add(fields, time, values):
                yield _voided(gatherer.take())
        yield _voided(gatherer.take())

    def _messages(self, wanted: Wanted) -> Messages:
        for part in self._parts:
            keeper = Counter[str]()  # An unpacked copy goes when this does, before the next comes.
            plain = packed.unpacked(part, keeper, self.skipped)
            with plain.open("rb") as file:
                container = _CONTAINERS.get(file.read(5))
            if container:
                yield from container(plain, wanted, self.skipped)
            elif len(self._parts) > 1:
                self.skipped["damaged file of the bag"] += 1
            else:
                raise KeelwatchError("not a ROS bag, nor an MCAP file")


def _voided(batch: list[Block]) -> list[Block]:
    for series in batch:
        for column, name in enumerate(series.channels):
            for ending in filter(name.endswith, _VOIDS):
                voided = tuple(name.removesuffix(ending) + each for each in _VOIDS[ending])
                columns = [each.startswith(voided) for each in series.channels]
                series.values[np.ix_(series.values[:, column] == -1, columns)] = np.nan
    return batch

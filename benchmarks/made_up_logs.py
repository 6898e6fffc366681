"""Made-up logs in every recorded format, written by the format's own library where it can write."""

import struct
from collections.abc import Iterator
from compression import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa

CHANNELS = [f"c{number}" for number in range(15)]
"""With a time, as many as a DataFlash record can hold."""
START = 1_700_000_000 * 10**9
PERIOD = 20_000_000
_ROWS_AT_ONCE = 1 << 16


def samples(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Nanoseconds from the start and rows by channels, in pieces that every format holds."""
    random = np.random.default_rng(0)
    for first in range(0, rows, _ROWS_AT_ONCE):
        times = PERIOD * np.arange(first, min(first + _ROWS_AT_ONCE, rows))
        yield times, random.integers(-999, 1000, (len(times), len(CHANNELS))) / 1024


def whole(rows: int) -> np.ndarray:
    return np.concatenate([values for _, values in samples(rows)])


def _tables(rows: int, *, dated: bool) -> Iterator[pa.Table]:
    for times, values in samples(rows):
        millis = (START + times) // 10**6
        stamps = pa.array(millis, pa.timestamp("ms")) if dated else millis / 1000
        yield pa.table({"time": stamps} | dict(zip(CHANNELS, values.T, strict=True)))


def write_csv(path: Path, rows: int, *, dated: bool = False) -> None:
    from pyarrow import csv

    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        for number, table in enumerate(_tables(rows, dated=dated)):
            csv.write_csv(table, file, csv.WriteOptions(include_header=number == 0))


def write_parquet(path: Path, rows: int) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(path, next(_tables(1, dated=True)).schema) as writer:
        for table in _tables(rows, dated=True):
            writer.write_table(table)


def write_npy(path: Path, rows: int) -> None:
    np.save(path, whole(rows))


def write_npz(path: Path, rows: int) -> None:
    np.savez(path, **dict(zip(CHANNELS, whole(rows).T, strict=True)))


def write_matlab(path: Path, rows: int) -> None:
    from scipy.io import savemat

    savemat(path, dict(zip(CHANNELS, whole(rows).T, strict=True)))


def write_hdf5(path: Path, rows: int) -> None:
    """As MATLAB 7.3 does: a header of its own, then row vectors in compressed chunks."""
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in zip(CHANNELS, whole(rows).T, strict=True):
            chunks = (1, min(rows, 8192))
            vector = file.create_dataset(name, data=values[None], chunks=chunks, compression=3)
            vector.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def write_wav(path: Path, rows: int) -> None:
    import soundfile

    with soundfile.SoundFile(path, "w", 10**9 // PERIOD, len(CHANNELS), "PCM_24") as file:
        for _, values in samples(rows):
            file.write(values)


def write_tdms(path: Path, rows: int) -> None:
    from nptdms import ChannelObject, TdmsWriter

    timing = {"wf_increment": PERIOD / 1e9, "wf_start_time": np.datetime64(START // 1000, "us")}
    with TdmsWriter(path) as writer:
        for _, values in samples(rows):
            for part in np.array_split(values, -(-len(values) // 8192)):
                columns = zip(CHANNELS, part.T.copy(), strict=True)
                writer.write_segment([ChannelObject("rig", *each, timing) for each in columns])


def _records(head: bytes, rows: int) -> Iterator[bytes]:
    """Microseconds since a boot one second before, and the channels in single precision."""
    layout = [("head", f"V{len(head)}"), ("time", "<u8"), ("values", "<f4", len(CHANNELS))]
    for times, values in samples(rows):
        records = np.empty(len(times), layout)
        records["head"], records["time"], records["values"] = head, times // 1000 + 10**6, values
        yield records.tobytes()


def dataflash_record(number: int, layout: str, *values: object) -> bytes:
    return struct.pack(f"<2sB{layout}", b"\xa3\x95", number, *values)


def dataflash_format(number: int, name: str, codes: str, columns: str) -> bytes:
    from pymavlink.DFReader import FORMAT_TO_STRUCT

    length = 3 + struct.calcsize("<" + "".join(FORMAT_TO_STRUCT[code][0] for code in codes))
    texts = (each.encode() for each in (name, codes, columns))
    return dataflash_record(0x80, "BB4s16s64s", number, length, *texts)


def write_dataflash(path: Path, rows: int) -> None:
    with path.open("wb") as file:
        file.write(dataflash_format(0x80, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns"))
        file.write(dataflash_format(1, "RIG", "Q" + "f" * 15, ",".join(["TimeUS", *CHANNELS])))
        file.writelines(_records(b"\xa3\x95\x01", rows))


def ulog_record(kind: str, body: bytes) -> bytes:
    return struct.pack("<Hc", len(body), kind.encode()) + body


def ulog_start(formats: list[str], topics: list[tuple[str, int]]) -> bytes:
    """Each topic is a name and an instance, and is numbered by its place."""
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8), ulog_record("B", bytes(40))]
    parts += [ulog_record("F", each.encode()) for each in formats]
    for number, (name, instance) in enumerate(topics):
        parts.append(ulog_record("A", struct.pack("<BH", instance, number) + name.encode()))
    return b"".join(parts)


def write_ulog(path: Path, rows: int) -> None:
    fields = "".join(f"float {name};" for name in CHANNELS)
    with path.open("wb") as file:
        file.write(ulog_start([f"rig:uint64_t timestamp;{fields}"], [("rig", 0)]))
        file.writelines(_records(ulog_record("D", bytes(10 + 4 * len(CHANNELS)))[:5], rows))


def write_ros(path: Path, rows: int) -> None:
    """A ROS 1 bag, or the one file of a ROS 2 bag, by the suffix."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    old, kind = path.suffix == ".bag", "rig_msgs/msg/Rig"
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg("\n".join(f"float64 {name}" for name in CHANNELS), kind))
    plugin = rosbag2.StoragePlugin["MCAP" if path.suffix == ".mcap" else "SQLITE3"]
    folder = path.with_suffix(".parts")
    writer = (
        rosbag1.Writer(path) if old else rosbag2.Writer(folder, version=9, storage_plugin=plugin)
    )
    with writer:
        topic = writer.add_connection("/rig", kind, typestore=store)
        for times, values in samples(rows):
            for time, row in zip(times.tolist(), values, strict=True):
                writer.write(topic, START + time, (b"" if old else b"\0\1\0\0") + row.tobytes())
    if not old:
        next(folder.glob(f"*{path.suffix}")).rename(path)
        (folder / "metadata.yaml").unlink()
        folder.rmdir()


WRITERS = {
    "log.csv": write_csv,
    "dated.csv": lambda path, rows: write_csv(path, rows, dated=True),
    "log.csv.gz": write_csv,
    "log.parquet": write_parquet,
    "log.npy": write_npy,
    "log.npz": write_npz,
    "log.mat": write_matlab,
    "v73.mat": write_hdf5,
    "log.wav": write_wav,
    "log.tdms": write_tdms,
    "log.BIN": write_dataflash,
    "log.ulg": write_ulog,
    "log.bag": write_ros,
    "log.db3": write_ros,
    "log.mcap": write_ros,
}

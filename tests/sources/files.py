import msgspec
import numpy as np

from keelwatch.config.pipeline import Pipeline
from keelwatch.sources.logs import read_log


def write(folder, content, name="log.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, pipeline=None):
    """A whole log's times and values."""
    blocks = list(read_log(path, pipeline))
    return np.concatenate([b.times for b in blocks]), np.concatenate([b.values for b in blocks])


def fields(log):
    """The times and the values of each of a log's fields."""
    parts = {}
    for series in log.series():
        for name, values in zip(series.channels, series.values.T, strict=True):
            parts.setdefault(name, []).append((series.times, values))
    return {
        name: tuple(map(np.concatenate, zip(*each, strict=True))) for name, each in parts.items()
    }


def units(log):
    return {n: u for each in log.series() for n, u in zip(each.channels, each.units, strict=False)}


def watching(channels, rate=50, **settings):
    """A pipeline with these channels, given as in YAML."""
    pipeline = {"rate": rate, "channels": channels, "monitors": {"all": {}}}
    return msgspec.convert(pipeline | settings, Pipeline)

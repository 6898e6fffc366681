import numpy as np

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

"""MATLAB files. Those of version 7.3 are HDF5, so plain HDF5 files are read too."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from keelwatch.errors import KeelwatchError
from keelwatch.sources.arrays import MAX_BYTES, MAX_DEPTH, ArrayTable, Vector, vectors_in
from keelwatch.sources.packed import unpacked

_NUMBERED = re.compile(r"[A-Za-z]*(\d+)_(?=[A-Za-z])")
_NUMERIC = re.compile(rb"double|single|u?int\d+|logical")


class MatlabTable(ArrayTable):
    def __init__(self, path: Path) -> None:
        skipped = Counter[str]()
        variables = _load(unpacked(path, self, skipped))
        named = {n: each for n, each in variables.items() if not n.startswith("__") and n != "ans"}
        # A lone structure is only a wrapper, and is often named after its file.
        only = next(iter(named.values()), None)
        vectors = dict(vectors_in(only if len(named) == 1 and isinstance(only, dict) else named))
        scalars = {name: each for name, each in vectors.items() if each.length == 1}
        longer = {name: each for name, each in vectors.items() if each.length > 1}
        super().__init__(scalars | _unnumbered(longer, path), skipped)


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        hierarchical = file.read(10).startswith((b"MATLAB 7.3", b"\x89HDF"))
    if not hierarchical and path.stat().st_size > MAX_BYTES:
        limit = f"{MAX_BYTES >> 30} GiB"
        raise KeelwatchError(f"this version is read only up to {limit}; save it with `-v7.3`")
    try:
        if hierarchical:
            import h5py

            return _members(h5py.File(path, locking=False), MAX_DEPTH)
        from scipy.io import loadmat

        return dict(loadmat(str(path), appendmat=False, simplify_cells=True))
    except ImportError:
        raise
    except Exception as error:  # Both raise whatever a damaged file leads them into.
        raise KeelwatchError(f"cannot be read as a MATLAB file ({error})") from None


def _members(group: Any, depth: int) -> dict[str, Any]:
    """A group's numeric attributes and data sets, which stay on disk, and its own groups."""
    import h5py

    members = {name: group.attrs[name] for name in group.attrs if not name.startswith("MATLAB_")}
    for name in group:
        # A link may lead to another file, and `#refs#` holds the insides of cell arrays.
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        member = group[name]
        kind = member.attrs.get("MATLAB_class", b"double")
        if isinstance(member, h5py.Group):
            members[name] = _members(member, depth - 1) if depth else {}
        elif _NUMERIC.fullmatch(kind.encode() if isinstance(kind, str) else kind):
            members[name] = None if "MATLAB_empty" in member.attrs else member
    return members


def _unnumbered(vectors: dict[str, Vector], path: Path) -> dict[str, Vector]:
    """Drop the recording's number from names such as `X105_DE_time`, so that files agree.

    A file that also holds another recording's variables is taken at the number in its own name.
    """
    tags = {name: match for name in vectors if (match := _NUMBERED.match(name))}
    if len(tags) < len(vectors):
        return vectors
    if len({tag[0] for tag in tags.values()}) > 1:
        own = {int(number) for number in re.findall(r"\d\d+", path.stem)}
        tags = {name: tag for name, tag in tags.items() if int(tag[1]) in own}
    if len({tag[0] for tag in tags.values()}) != 1:
        return vectors
    return {name[tag.end() :]: vectors[name] for name, tag in tags.items()}

"""Reading a pipeline file, with errors that name the line."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec
import yaml
from msgspec.structs import fields, replace

from keelwatch.config.base import Section
from keelwatch.config.pipeline import Pipeline
from keelwatch.errors import KeelwatchError

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
_SHIPPED = Path(__file__).parent.parent


def load_pipeline(
    name: str | Path, *, model: str | None = None, monitor: str | None = None
) -> Pipeline:
    """Load a YAML file or a shipped pipeline, with every `model` made an absolute path.

    `model` replaces the bundle of `monitor`, which can be left out where only one could be meant.
    """
    path = _find_pipeline(str(name))
    pipeline = parse_pipeline(path)
    monitors = {
        key: replace(each, model=each.model and str(find_model(each.model, path.parent)))
        for key, each in pipeline.monitors.items()
    }
    if model is not None:
        key = choose_monitor(pipeline, monitor)
        monitors[key] = replace(monitors[key], model=str(find_model(model, Path.cwd())))
    return replace(pipeline, monitors=monitors)


def choose_monitor(pipeline: Pipeline, name: str | None) -> str:
    """The monitor that a command acts on: the one named, or else the only one with a model."""
    if name is not None and name in pipeline.monitors:
        return name
    candidates = [key for key, each in pipeline.monitors.items() if each.model]
    candidates = candidates or list(pipeline.monitors)
    if name is None and len(candidates) == 1:
        return candidates[0]
    raise KeelwatchError(f"choose a monitor with --monitor: {', '.join(pipeline.monitors)}")


def find_model(name: str, folder: Path) -> Path:
    """A bundle in `folder`, or failing that a shipped one. It need not exist yet."""
    own, shipped = folder / name, _SHIPPED / "models" / name
    if not (own / "manifest.json").exists() and name == shipped.name and (shipped / "manifest.json").exists():
        return shipped.resolve()
    return own.absolute()


def _find_pipeline(name: str) -> Path:
    shipped = {path.stem: path for path in sorted((_SHIPPED / "pipelines").glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    if name in shipped:
        return shipped[name]
    raise KeelwatchError(f"{name}: no such file, nor a shipped pipeline ({', '.join(shipped)})")


def parse_pipeline(path: Path) -> Pipeline:
    if path.stat().st_size > MAX_BYTES:
        raise KeelwatchError(f"{path}: a pipeline can be at most {MAX_BYTES >> 20} MiB")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise KeelwatchError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError, RecursionError:
        raise KeelwatchError(f"{path}: not a YAML text file, or nested too deeply") from None
    if root is None:
        raise KeelwatchError(f"{path}: the file is empty")
    pipeline: Pipeline = _Reader(path).build(root, Pipeline, "the pipeline")
    return pipeline


class _Reader:
    """Builds sections from YAML nodes, innermost first, so that each error keeps its line.

    Scalars stay text until msgspec converts them to the declared type. That spares users YAML's
    guesses: a channel called `no` or `1` is a name, and `1e-3` is a number.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._budget = MAX_BYTES  # Aliases can expand a small file into a huge tree.

    def build(self, node: yaml.Node, hint: Any, name: str, depth: int = 0) -> Any:
        self._budget -= 1
        if depth > MAX_DEPTH or self._budget < 0:
            raise self._error(node, "nested too deeply, or too large once aliases are expanded")
        section, item = _section_in(hint), _item_of(hint)
        value: Any
        if isinstance(node, yaml.MappingNode):
            known = {each.name: each.type for each in fields(section)} if section else None
            value = {
                key: self.build(child, known[key] if known else item, key, depth + 1)
                for key, child in self._entries(node, known, name).items()
            }
        elif isinstance(node, yaml.SequenceNode):
            value = [self.build(child, item, name, depth + 1) for child in node.value]
        elif node.tag.endswith(":null"):
            value = {} if section else None
        else:
            value = node.value
        try:
            return msgspec.convert(value, hint, strict=False)
        except msgspec.ValidationError as error:
            raise self._error(node, f"`{name}`: {_plain(error, value, hint)}") from None

    def _entries(
        self, node: yaml.MappingNode, known: Mapping[str, Any] | None, name: str
    ) -> dict[str, yaml.Node]:
        entries: dict[str, yaml.Node] = {}
        for key, child in node.value:
            text = str(key.value)
            if text in entries:
                raise self._error(key, f"`{text}` appears twice in `{name}`")
            if known is not None and text not in known:
                close = difflib.get_close_matches(text.lower(), known, n=1)
                hint = f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}"
                raise self._error(key, f"unknown key `{text}` in `{name}`; {hint}")
            entries[text] = child
        return entries

    def _error(self, node: yaml.Node, text: str) -> KeelwatchError:
        return KeelwatchError(f"{self._path}, line {node.start_mark.line + 1}: {text}")


def _parts(hint: Any) -> tuple[Any, ...]:
    return get_args(getattr(hint, "__value__", hint))


def _section_in(hint: Any) -> type[Section] | None:
    """The section that `hint` is, perhaps optionally."""
    options = _parts(hint) if type(None) in _parts(hint) else (hint,)
    return next((h for h in options if isinstance(h, type) and issubclass(h, Section)), None)


def _item_of(hint: Any) -> Any:
    """The section that a container holds, or `Any` if it holds plain values."""
    for part in _parts(hint):
        if (item := _section_in(part) or _item_of(part)) is not Any:
            return item
    return Any


def _plain(error: msgspec.ValidationError, value: object, hint: Any) -> str:
    text = re.sub(r" - at `\$.*", "", str(error))
    if text.startswith("Invalid enum") and all(isinstance(part, str) for part in _parts(hint)):
        return f"`{value}` is not one of {', '.join(_parts(hint))}"
    return text.replace("got `str`", f"got `{value}`") if isinstance(value, str) else text

"""Reading a pipeline file, with errors that name the line."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

import msgspec
import yaml
from msgspec.structs import fields, replace

from keelwatch.config.base import Section
from keelwatch.config.pipeline import VERSION, Mistake, Pipeline, did_you_mean
from keelwatch.errors import KeelwatchError

MAX_BYTES = 1 << 20
_SHIPPED = Path(__file__).parent.parent

# YAML's own spellings, which count only where the type asks for them.
_SPELLINGS: dict[tuple[Any, str], str] = {
    **{(bool, word): "true" for word in ("yes", "on")},
    **{(bool, word): "false" for word in ("no", "off")},
    **{(float, f"{sign}.inf"): f"{sign.strip('+')}inf" for sign in ("", "+", "-")},
}
_WORDS = {
    "`object`": "`key: value` pairs",
    "`array`": "a list",
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text",
    "`bool`": "true or false",
    "`null`": "nothing",
}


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
    if name == shipped.name and _is_bundle(shipped) and not _is_bundle(own):
        return shipped.resolve()
    return own.absolute()


def _is_bundle(folder: Path) -> bool:
    return (folder / "manifest.json").exists()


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
    data = path.read_bytes()
    try:
        root = yaml.compose(data, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise KeelwatchError(f"{path}, {_syntax(error, data)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise KeelwatchError(f"{path}, line {line}: not UTF-8 text: {error.reason}") from None
    except RecursionError:
        raise KeelwatchError(f"{path}: nested too deeply") from None
    if root is None:
        raise KeelwatchError(f"{path}: the file is empty")
    return _Reader(path).read(root)


def _syntax(error: yaml.MarkedYAMLError, data: bytes) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    text = f"line {line}: not valid YAML: {error.problem}"
    if began != line:
        text += f" ({error.context} from line {began})"
    if pasted := re.search(rb"^[^#\n]*\xc2\xa0", data, re.MULTILINE):
        text += f"; line {data.count(b'\n', 0, pasted.end()) + 1} has a no-break space"
    return text


class _Reader:
    """Builds sections from YAML nodes, innermost first, so that each error keeps its line.

    Scalars stay text until msgspec converts them to the declared type. That spares users YAML's
    guesses: a channel called `no` or `1` is a name, and `1e-3` is a number.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        # Aliases could expand a small file into a huge tree, so each is built once.
        self._built: dict[tuple[yaml.Node, Any], Any] = {}

    def read(self, root: yaml.Node) -> Pipeline:
        for key, version in _pairs(root):
            text = str(version.value)
            if key.value == "version" and text.isdecimal() and float(text) > VERSION:
                raise self._error(key, f"version {text} is for a newer Keelwatch; upgrade it")
        pipeline: Pipeline = self._build(root, Pipeline, "the pipeline", root)
        return pipeline

    def _build(self, node: yaml.Node, hint: Any, name: str, place: yaml.Node) -> Any:
        """`place` is the key that leads to `node`, if it has one."""
        if (node, hint) in self._built:
            return self._built[node, hint]
        value = self._unpack(node, hint, name)
        try:
            return self._built.setdefault((node, hint), msgspec.convert(value, hint, strict=False))
        except msgspec.ValidationError as error:
            if isinstance(mistake := error.__cause__, Mistake):
                raise self._error(_place_of(mistake, node), str(mistake)) from None
            raise self._error(place, f"{name}: {_plain(error, value, hint)}") from None

    def _unpack(self, node: yaml.Node, hint: Any, name: str) -> Any:
        """Goes only as deep as the pipeline's types do, so no file can nest further."""
        bare = _bare(hint)
        if isinstance(node, yaml.SequenceNode) and get_origin(hint) is Union:  # A name or a list.
            lists = (each for each in map(_bare, get_args(hint)) if get_origin(each) is tuple)
            bare = next(lists, bare)
        shape, parts = get_origin(bare) or bare, get_args(bare)
        section = isinstance(shape, type) and issubclass(shape, Section)
        if isinstance(node, yaml.MappingNode):
            if not (section or shape is dict):
                return {}
            known = _keys_of(bare) if section else None
            return {
                text: self._build(child, known[text] if known else parts[1], f"`{text}`", key)
                for text, (key, child) in self._entries(node, known, name).items()
            }
        if isinstance(node, yaml.SequenceNode):
            items = node.value if shape is tuple else ()
            return [self._build(child, parts[0], name, child) for child in items]
        if node.tag.endswith(":null"):
            optional = type(None) in get_args(hint)
            return None if optional else {} if section or shape is dict else None
        return _SPELLINGS.get((shape, node.value.lower()), node.value)

    def _entries(
        self, node: yaml.MappingNode, known: Mapping[str, Any] | None, name: str
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, child in node.value:
            if not isinstance(text := key.value, str):
                raise self._error(key, f"a key in {name} must be a plain name")
            if text in entries:
                raise self._error(key, f"`{text}` appears twice in {name}")
            if known is not None and text not in known:
                advice = did_you_mean(text, known) or f"; use {', '.join(known)}"
                raise self._error(key, f"unknown key `{text}` in {name}{advice}")
            entries[text] = key, child
        return entries

    def _error(self, node: yaml.Node, text: str) -> KeelwatchError:
        return KeelwatchError(f"{self._path}, line {node.start_mark.line + 1}: {text}")


@cache
def _keys_of(section: type[Section]) -> dict[str, Any]:
    return {each.name: each.type for each in fields(section)}


def _bare(hint: Any) -> Any:
    """The type without its alias, its constraints and its `| None`."""
    if isinstance(hint, TypeAliasType):
        return _bare(hint.__value__)
    return _bare(get_args(hint)[0]) if get_origin(hint) in (Annotated, Union) else hint


def _pairs(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    return list(node.value) if isinstance(node, yaml.MappingNode) else []


def _scalars(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for child in [each for pair in _pairs(node) for each in pair] or node.value:
        yield from _scalars(child)


def _place_of(mistake: Mistake, root: yaml.Node) -> yaml.Node:
    """The monitor's key, or better the word in it that is wrong."""
    monitors = next(child for key, child in _pairs(root) if key.value == "monitors")
    key, monitor = next(pair for pair in _pairs(monitors) if pair[0].value == mistake.monitor)
    return next((node for node in _scalars(monitor) if mistake.word == node.value != ""), key)


def _plain(error: msgspec.ValidationError, value: object, hint: Any) -> str:
    """msgspec's message, in the words of someone who writes YAML."""
    if get_origin(bare := _bare(hint)) is Literal and isinstance(value, str):
        return f"`{value}` is not one of {', '.join(map(str, get_args(bare)))}"
    text = re.sub(r" - at `.*| \| null", "", str(error))
    text = re.sub(r"`\w+`", lambda word: _WORDS.get(word[0], word[0]), text)
    text = text.replace("Object missing required field", "it needs")
    if isinstance(value, str):
        text = text.partition(", got")[0]
        text += "" if "://" in value else f", got `{value[:60]}`"  # A URL may hold a password.
    return text[0].lower() + text[1:]

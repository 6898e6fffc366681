import math
import re
from pathlib import Path

import pytest
from msgspec.structs import fields

from keelwatch.config.load import MAX_BYTES, load_pipeline
from keelwatch.config.pipeline import Channel, Comparison, Monitor, Pipeline, Rule
from keelwatch.errors import KeelwatchError

ROOT = Path(__file__).parents[2]
PIPELINE = """\
version: 1
rate: 20
channels:
  depth: {unit: m, range: [-2, 50]}
  yaw:
    kind: angle
    skip: [stuck]
  leak:
monitors:
  hull:
    window: 3
    channels:
      - depth
      - yaw
    rules:
      wet:
        when:
          - {channel: leak, above: 0.5}
alarms:
  hull/wet: {priority: critical, latch: true}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "auv.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_pipeline(tmp_path / "auv.yaml", **options)

    return load


def test_a_pipeline_is_read_with_its_defaults(load):
    pipeline = load(PIPELINE)
    assert pipeline.channels == {
        "depth": Channel(unit="m", range=(-2, 50)),
        "yaw": Channel("angle", skip=("stuck",)),
        "leak": Channel(),
    }
    rules = {"wet": Rule((Comparison("leak", above=0.5),))}
    assert pipeline.monitors == {"hull": Monitor(channels=("depth", "yaw"), window=3, rules=rules)}


@pytest.mark.parametrize(
    ("old", "new", "line", "complaint"),
    [
        ("window", "windw", 11, "unknown key `windw` in `hull`; did you mean `window`?"),
        ("window", "Window", 11, "did you mean `window`?"),
        ("unit", "zzz", 4, "unknown key `zzz` in `depth`; use kind, unit, field"),
        ("angle", "angel", 6, "`angel` is not one of measured, vibration, angle, command"),
        ("[stuck]", "[stuck, spiky]", 7, "`spiky` is not one of wrong_rate, out_of_range, stuck"),
        ("critical", "urgent", 20, "`urgent` is not one of low, medium, high, critical"),
        (
            "- yaw",
            "- Yaw",
            14,
            "`hull` uses `Yaw`, which is not among `channels`; did you mean `yaw`?",
        ),
        ("channel: leak", "channel: bilge", 18, "monitor `hull` uses `bilge`"),
        ("window: 3", "sensor_faults: {bias: dept}", 11, "monitor `hull` uses `dept`"),
        ("- yaw", "- depth", 13, "monitor `hull` lists `depth` twice"),
        ("window: 3", "hop: 9", 11, "`hop` (9 s) longer than its `window`"),
        ("window: 3", "window: 0.1", 10, "`hop` (0.5 s) longer than its `window`"),
        ("  hull:", "  system:", 10, "has a name that Keelwatch's own alarms use"),
        ("  wet:", "  unknown:", 16, "has a rule called `unknown`"),
        ("  leak:", "  depth:", 8, "`depth` appears twice in `channels`"),
        ("rate: 20", "rate: 20 Hz", 2, "`rate`: expected a number, got `20 Hz`"),
        ("rate: 20", "rate: 0", 2, "`rate`: expected a number >= "),
        ("rate: 20", "rate: .inf", 2, "`rate`: expected a number <= "),
        ("rate: 20", "rate:", 2, "`rate`: expected a number, got nothing"),
        ("rate: 20", "", 1, "the pipeline: it needs `rate`"),
        ("window: 3", "window: 2,5", 11, "got `2,5`"),
        ("window: 3", "sources: []", 11, "`sources`: expected a list of length >= 1"),
        ("[-2, 50]", "[50, -2]", 4, "`range` must be [low, high]"),
        ("[-2, 50]", "[50]", 4, "`range`: expected a list of length 2"),
        ("[stuck]", "stuck", 7, "`skip`: expected a list, got `stuck`"),
        ("above: 0.5", "above: nan", 18, "`above`: expected a number"),
        ("above: 0.5", "hysteresis: 1", 18, "give at least one of `above`, `below`"),
        ("above: 0.5", "above: 9, below: 1", 18, "write two rules"),
        ("- {channel", "{channel", 17, "`when`: expected a list, got `key: value` pairs"),
        ("  leak:", "  leak: [command]", 8, "`leak`: expected `key: value` pairs, got a list"),
        ("  leak:", "  [leak]: {}", 8, "a key in `channels` must be a plain name"),
        ("latch: true", "latch: maybe", 20, "expected true or false, got `maybe`"),
        ("version: 1", "future: 1\nversion: 2", 2, "version 2 is for a newer Keelwatch"),
        ("    kind", "\tkind", 6, "not valid YAML"),
        ("50]}", "50]", 5, "from line 4"),
        ("version: 1", "version:\N{NO-BREAK SPACE}1", 2, "line 1 has a no-break space"),
        ("rate: 20", "rate: !!python/object/apply:float [20]", 2, "expected a number, got a list"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, old, new, line, complaint):
    with pytest.raises(KeelwatchError, match=rf"auv\.yaml, line {line}: .*{re.escape(complaint)}"):
        load(PIPELINE.replace(old, new, 1))


@pytest.mark.parametrize(
    "saved",
    [
        PIPELINE.replace("\n", "\r\n").encode(),
        PIPELINE.encode("utf-8-sig"),
        PIPELINE.encode("utf-16"),
        f"---\n# Tiefe in °\n{PIPELINE}...\n".encode(),
        PIPELINE.replace("rate: 20", "rate: 2e1").encode(),
        PIPELINE.replace("rate: 20", 'rate: "20"').encode(),
        PIPELINE.replace("true", "yes").encode(),
        PIPELINE.replace("true", "True").encode(),
        f"{PIPELINE}inference:\nservice:\n  listen:\n".encode(),
    ],
)
def test_the_ways_in_which_people_write_and_save_yaml_mean_the_same(load, saved):
    assert load(saved) == load(PIPELINE)


@pytest.mark.parametrize("name", ["no", "1", "007", "1e3", "12:30", "2024-01-02", "Tiefe (m)"])
def test_a_name_stays_as_it_was_written(load, name):
    assert load(PIPELINE.replace("yaw", name)).inputs("hull") == ("depth", name)


def test_a_range_may_be_open_at_one_end(load):
    assert load(PIPELINE.replace("50]", ".inf]")).channels["depth"].range == (-2, math.inf)


def test_an_alias_repeats_a_section(load):
    pipeline = load(
        PIPELINE.replace("depth: {", "depth: &gauge {").replace("  leak:", "  leak: *gauge")
    )
    assert pipeline.channels["leak"] == pipeline.channels["depth"]


def test_aliases_are_shared_and_not_expanded(load):
    rules = ", ".join(f"r{index}: *rule" for index in range(255))
    monitors = ", ".join(f"m{index}: *monitor" for index in range(999))
    first = f"&monitor {{rules: {{r: &rule {{when: [{{channel: a, above: 1}}]}}, {rules}}}}}"
    pipeline = load(f"rate: 1\nchannels: {{a: }}\nmonitors: {{m: {first}, {monitors}}}")
    assert pipeline.monitors["m998"].rules["r254"] is pipeline.monitors["m"].rules["r"]


UNREADABLE = {
    "the file is empty": b"# nothing\n",
    "line 4: not UTF-8 text": PIPELINE.replace("unit: m", "unit: °C").encode("cp1252"),
    "not UTF-8 text": bytes(range(256)),
    "expected `key: value` pairs, got `time,depth": b"time,depth\n0,1\n",
    "nested too deeply": b"[" * 5000,
    "got a list": b"rate: &loop [*loop]",
    "at most 1 MiB": b"#" * (MAX_BYTES + 1),
}


@pytest.mark.parametrize("complaint", UNREADABLE)
def test_a_file_that_is_no_pipeline_is_refused(load, complaint):
    with pytest.raises(KeelwatchError, match=rf"auv\.yaml.*{complaint}"):
        load(UNREADABLE[complaint])


def test_an_unknown_pipeline_lists_the_shipped_ones():
    with pytest.raises(KeelwatchError, match=r"no such file.*haizhe"):
        load_pipeline("haize")


@pytest.mark.parametrize("name", [path.stem for path in (ROOT / "pipelines").glob("*.yaml")])
def test_a_shipped_pipeline_finds_its_bundle_from_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = [each.model for each in load_pipeline(name).monitors.values() if each.model]
    assert all((Path(model) / "manifest.json").is_file() for model in models)


def test_a_bundle_beside_the_pipeline_comes_before_a_shipped_one(load, tmp_path):
    text = PIPELINE.replace("window: 3", "model: haizhe")
    (tmp_path / "haizhe").mkdir()
    assert load(text).monitors["hull"].model == str((ROOT / "models/haizhe").resolve())
    (tmp_path / "haizhe/manifest.json").touch()
    assert load(text).monitors["hull"].model == str(tmp_path / "haizhe")


def test_a_model_given_as_an_option_needs_its_monitor_named_where_two_could_be_meant(load):
    two = PIPELINE.replace("monitors:", "monitors:\n  other:")
    assert load(PIPELINE, model="new").monitors["hull"].model == str(Path.cwd() / "new")
    assert load(two, model="new", monitor="other").monitors["hull"].model is None
    with pytest.raises(KeelwatchError, match="--monitor: other, hull"):
        load(two, model="new")


def test_the_reference_has_every_key_and_an_example_that_loads(load):
    page = (ROOT / "docs/pipeline.md").read_text()
    keys = {
        key.name for each in (Pipeline, Channel, Monitor, Rule, Comparison) for key in fields(each)
    }
    assert {key for key in keys if f"`{key}`" not in page} == set()
    assert load(page.split("```yaml")[1].split("```")[0]).monitors

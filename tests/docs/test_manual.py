"""The manual's links, commands, pipelines and snippets are held to the program."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml

from benchmarks.service import rig
from keelwatch import Client
from keelwatch.cli.app import build_app
from keelwatch.config.load import load_pipeline
from keelwatch.simulation.dataset import write_log
from keelwatch.simulation.dive import simulate

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = typer.main.get_command(build_app()).commands
COMMAND = r"(?m)(?:^ *|`|-- |\| )keelwatch ([a-z]+)\b([^`|\n#]*)"
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def blocks(path, language):
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", path.read_text(), re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for kind, text in fenced if kind == language]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@each_page
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        found = path.parent / target if target else path
        assert found.exists(), target
        assert not anchor or anchor in anchors(found), f"{target}#{anchor}"


@each_page
def test_every_command_and_option_exists(path):
    for name, rest in re.findall(COMMAND, path.read_text()):
        options = {
            word for each in COMMANDS[name].params for word in (*each.opts, *each.secondary_opts)
        }
        assert set(re.findall(r"(?<= |\[)--?[a-z][a-z-]*", rest)) <= options, name + rest


@pytest.fixture(scope="module")
def schema():
    return json.loads(subprocess.check_output([sys.executable, "-m", "keelwatch", "schema"]))


@each_page
def test_every_pipeline_loads_and_fits_the_schema(path, tmp_path, schema):
    for text in blocks(path, "yaml"):
        whole = {"rate": 1, "channels": {"x": {}}, "monitors": {"m": {}}} | yaml.safe_load(text)
        (tmp_path / "p.yaml").write_text(json.dumps(whole))
        assert load_pipeline(tmp_path / "p.yaml").monitors
        jsonschema.validate(whole, schema)


def test_the_schema_takes_the_shipped_pipelines_and_no_misspelt_key(schema):
    for path in ROOT.glob("pipelines/*.yaml"):
        jsonschema.validate(pipeline := yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="rte"):
        jsonschema.validate(pipeline | {"rte": 1}, schema)


def started(command, folder):
    environment = os.environ | {"KEELWATCH_STATE_DIR": "state", "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def test_the_readme_takes_a_newcomer_from_logs_to_an_alarm_in_their_own_script(tmp_path):
    (tmp_path / "logs").mkdir()
    for seed in range(3):
        write_log(tmp_path / f"logs/{seed}.csv", simulate(60, seed))
    write_log(tmp_path / "today.csv", simulate(3, 9))
    (_, steps, *_), [script] = blocks(PAGES[0], ""), blocks(PAGES[0], "python")
    lines = [
        [sys.executable, "-m", *shlex.split(line, comments=True)] for line in steps.splitlines()
    ]
    *ashore, run, publish, subscribe = lines
    for command in ashore:
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    processes = [
        started(each, tmp_path) for each in ([sys.executable, "-c", script], run, subscribe)
    ]
    try:
        subprocess.run(publish, cwd=tmp_path, check=True, capture_output=True, timeout=120)
        assert "source/log" in next(line for line in processes[2].stdout if "source/" in line)
        assert next(line for line in processes[0].stdout if "log" in line)
    finally:
        for process in processes:
            process.terminate()
            process.communicate()


def test_the_snippets_feed_a_service_and_acknowledge_its_alarm(tmp_path):
    [sensor], [acknowledge] = (
        blocks(ROOT / f"docs/{n}.md", "python") for n in ("adapters", "python")
    )
    channels = {"depth": {"range": [0, 1]}, "temperature": {}}
    monitors = {"ctd": {"window": 0.5, "hop": 0.25}}
    state = tmp_path / "state"
    with rig.serving(rig.write_pipeline(tmp_path, channels=channels, monitors=monitors), state):
        with started([sys.executable, "-c", sensor], tmp_path) as adapter:
            try:
                rig.wait_for(state, "sensor/depth")
            finally:
                adapter.terminate()
        started([sys.executable, "-c", acknowledge], tmp_path).communicate()
        assert "mission controller" in [alarm.by for alarm in Client(state).snapshot().alarms]

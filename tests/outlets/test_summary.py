import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from benchmarks.service.rig import PATIENCE, until
from keelwatch.cli.app import build_app
from keelwatch.errors import KeelwatchError
from keelwatch.messages import PRIORITIES
from keelwatch.outlets import digest
from tests.outlets.rig import HIGH, ODD, alarm, board_of

EXAMPLE = board_of(
    [
        alarm("sensor/depth", state="acknowledged"),
        alarm("vehicle/leak", priority="critical"),
    ]
)


def test_the_layout_never_changes_within_a_version():
    assert digest.encode(EXAMPLE, 1_800_000_000).hex() == "156b49d200000002c1afc9554b401f83"


@given(st.lists(st.sampled_from(PRIORITIES), max_size=300), st.integers(13, 32), st.integers(0, 40))
def test_it_fits_keeps_the_most_urgent_and_survives_padding(priorities, size, padding):
    board = board_of(alarm(f"a/{n}", priority=each) for n, each in enumerate(priorities))
    data = digest.encode(board, 0, size)
    found = digest.decode(data + bytes(padding), board.alarms)
    assert len(data) <= size
    assert found.standing == min(len(priorities), 255)
    worst = sorted(priorities, key=PRIORITIES.index, reverse=True)[: (size - 10) // 3]
    assert [each.priority for each in found.alarms] == worst
    assert [board.alarms[each.ids[0]].priority for each in found.alarms] == worst


def test_a_flipped_bit_or_a_lost_end_is_refused():
    data = digest.encode(EXAMPLE, 1_800_000_000)
    flipped = [
        (int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))
    ]
    for damaged in [*flipped, *(data[:end] for end in range(len(data)))]:
        with pytest.raises(KeelwatchError, match="summary"):
            digest.decode(damaged)


def test_the_shore_reads_a_file_with_the_pipeline(vessel):
    path, app = vessel.folder / "summary", build_app()

    def read():
        arguments = ["decode", str(path), "--pipeline", str(vessel.pipeline), "--json"]
        found = json.loads(CliRunner().invoke(app, arguments).stdout)
        return found["state"], [(*each["ids"], each["handling"]) for each in found["alarms"]]

    vessel.fill(9)
    vessel.fill(-9)
    standing = [(ODD, "unacknowledged"), (HIGH, "over")]
    with vessel.outlet(summary={"file": str(path)}):
        until(path.exists)
        assert read() == ("watching", standing)
    assert read() == ("silent", [("system/silent", "unacknowledged"), *standing])
    text = CliRunner().invoke(app, ["decode", path.read_bytes().hex(" ")]).stdout
    assert "silent; standing alarms: 3\n  system/silent: high, unacknowledged\n  number " in text


def test_only_bad_news_jumps_the_queue_for_a_modem_that_comes_and_goes(vessel):
    def hear(lines):
        found = digest.decode(bytes.fromhex(lines.readline()), [HIGH])
        return found.state, [each.handling for each in found.alarms if each.ids]

    vessel.fill(1)
    with socket.create_server(("127.0.0.1", 0)) as modem:
        modem.settimeout(PATIENCE)
        url = f"tcp://127.0.0.1:{modem.getsockname()[1]}"
        with vessel.outlet(summary={"url": url, "hex": True, "spacing": 600}):
            with modem.accept()[0] as link, link.makefile() as lines:
                assert hear(lines) == ("watching", [])
                vessel.fill(9)
                assert hear(lines) == ("watching", ["unacknowledged"])
            with modem.accept()[0] as link, link.makefile() as lines:
                assert hear(lines) == ("watching", ["unacknowledged"])
                vessel.client.ack(HIGH)
                vessel.stop()
                assert hear(lines)[0] == "silent"

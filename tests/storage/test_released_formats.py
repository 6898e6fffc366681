"""What version 0.1.0 stored. Later releases must open these very files, so never rewrite them."""

from pathlib import Path

import pytest

from keelwatch.inference.backends import load_network, network_scorer, open_scorer
from keelwatch.inference.bundle import Bundle
from keelwatch.service.playback import recorded_blocks, replay_recording
from tests.training.pump import Watch
from tests.training.test_severity import clogged

FORMATS = Path(__file__).with_name("formats")


def test_a_bundle_of_format_1_diagnoses_on_both_back_ends():
    bundle = Bundle.load(FORMATS / "bundle-1")
    for scorer in open_scorer(bundle), network_scorer(bundle.spec, load_network(bundle)):
        watch = Watch(scorer, clogged(60, 0, 35))
        assert watch.story == [("raised", "m/clog")]
        assert watch.alarms[0].severity == pytest.approx(35, abs=5)


def test_a_segment_of_format_1_goes_on_from_its_snapshot_of_a_working_model():
    path = FORMATS / "recording-1-model.kwr"
    alarms = [each for each in replay_recording(path) if hasattr(each, "change")]
    assert [(each.change, each.id, each.severity) for each in alarms] == [
        ("raised", "m/clog", 35.09)
    ]
    assert (
        sum(len(block.times) for block in recorded_blocks(path) if "flow" in block.channels) == 170
    )

import json
from pathlib import Path

import pytest
import torch

from keelwatch.errors import KeelwatchError
from keelwatch.inference.bundle import CARD, HASHED, MANIFEST, Bundle
from keelwatch.training import export
from keelwatch.training.export import check_destination, write_bundle
from tests.inference.helpers import small_model


def contents(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


@pytest.fixture
def written(tmp_path):
    write_bundle(tmp_path / "models" / "bundle", *small_model(), card="first")
    return tmp_path / "models" / "bundle"


def test_a_bundle_is_written_quietly_and_holds_nothing_of_this_machine(capfd, written):
    assert capfd.readouterr() == ("", "")
    assert {each.name for each in written.iterdir()} == {MANIFEST, CARD, *HASHED}
    for content in contents(written).values():
        assert b".py" not in content
        assert b"site-packages" not in content


def test_the_same_network_gives_the_same_bundle(tmp_path):
    model = small_model(channels=1, rows=4)
    for name in "ab":
        write_bundle(tmp_path / name, *model, card="")
    assert Bundle.load(tmp_path / "a").digest == Bundle.load(tmp_path / "b").digest
    assert Bundle.load(tmp_path / "a").spec == model[0]


def test_a_bundle_is_replaced_even_if_its_manifest_is_damaged(written):
    (written / MANIFEST).write_text("{")
    write_bundle(written, *small_model(), card="second")
    assert (Bundle.load(written).path / CARD).read_text() == "second"
    assert list(written.parent.iterdir()) == [written]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"dive.csv": "1"}, "not a bundle"),
        ({CARD: "My project"}, "not a bundle"),
        ({MANIFEST: '{"name": "an app"}', "model.onnx": ""}, "not a bundle"),
        ({MANIFEST: json.dumps({"keelwatch_bundle": 1}), "notes.txt": "x"}, "lose notes.txt"),
        ({MANIFEST: json.dumps({"keelwatch_bundle": 2})}, "format 2"),
    ],
)
def test_any_other_folder_is_left_untouched(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(KeelwatchError, match=cause):
        write_bundle(tmp_path, *small_model(), card="")
    assert contents(tmp_path) == before


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KeelwatchError, match="is a file"):
        check_destination(tmp_path / "file")
    with pytest.raises(KeelwatchError, match="file is not a folder"):
        check_destination(tmp_path / "file" / "bundle")


def test_no_failure_costs_the_old_bundle(written, monkeypatch):
    before = contents(written.parent)
    spec, network = small_model()
    rename = Path.rename

    def rename_all_but_the_new(self, target):
        if self.name == "new":
            raise OSError(28, "No space left on device")
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", rename_all_but_the_new)
    with pytest.raises(KeelwatchError, match="No space left"):
        write_bundle(written, spec, network, card="")

    monkeypatch.setattr(export, "to_onnx", lambda *_: before[written / "model.onnx"])
    with pytest.raises(KeelwatchError, match="failed its check"):
        write_bundle(written, spec, network, card="")

    torch.nn.init.constant_(network.head[0].bias, torch.nan)
    with pytest.raises(KeelwatchError, match="not finite"):
        write_bundle(written, spec, network, card="")
    assert contents(written.parent) == before

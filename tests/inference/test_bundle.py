import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.errors import KeelwatchError
from keelwatch.inference.bundle import CARD, HASHED, MANIFEST, Bundle


def edit_manifest(folder, change):
    document = json.loads((folder / MANIFEST).read_text())
    change(document)
    (folder / MANIFEST).write_text(json.dumps(document))


def test_a_missing_bundle_says_how_to_train_one(tmp_path):
    with pytest.raises(KeelwatchError, match=r"absent: no such bundle.*keelwatch train"):
        Bundle.load(tmp_path / "absent")


def test_a_file_is_not_a_bundle(folder):
    with pytest.raises(KeelwatchError, match="a folder, not a file"):
        Bundle.load(folder / "model.onnx")


@pytest.mark.parametrize("name", [MANIFEST, *HASHED])
@pytest.mark.parametrize("damage", ["removed", "emptied", "truncated", "binary"])
def test_a_damaged_file_is_named(folder, name, damage):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    spoiled = {"emptied": b"", "truncated": content[:-20], "binary": bytes(range(256))}
    if damage in spoiled:
        (folder / name).write_bytes(spoiled[damage])
    with pytest.raises(KeelwatchError, match=f"{name}: damaged bundle"):
        Bundle.load(folder)


@settings(max_examples=200)
@given(st.data())
def test_no_flipped_bit_in_the_manifest_changes_the_model_unnoticed(folder, data):
    whole, content = Bundle.load(folder), (folder / MANIFEST).read_bytes()
    spoiled = bytearray(content)
    spoiled[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    (folder / MANIFEST).write_bytes(spoiled)
    try:
        assert Bundle.load(folder) == whole
    except KeelwatchError:
        pass
    finally:
        (folder / MANIFEST).write_bytes(content)


def test_reordered_labels_are_refused(folder):
    edit_manifest(folder, lambda document: document["model"]["labels"].reverse())
    with pytest.raises(KeelwatchError, match="changed since training"):
        Bundle.load(folder)


def test_deep_nesting_is_refused(folder):
    (folder / MANIFEST).write_text('{"a":' + "[" * 1_000_000)
    with pytest.raises(KeelwatchError, match="not a JSON object"):
        Bundle.load(folder)


def test_a_newer_format_is_refused_as_newer_whatever_else_it_holds(folder):
    edit_manifest(folder, lambda document: document.update(keelwatch_bundle=2, model=None))
    with pytest.raises(KeelwatchError, match=r"format 2.*upgrade"):
        Bundle.load(folder)


def test_a_manifest_saved_on_windows_and_an_edited_card_are_the_same_bundle(folder):
    digest = Bundle.load(folder).digest
    text = json.dumps(json.loads((folder / MANIFEST).read_text()), indent=4, sort_keys=True)
    (folder / MANIFEST).write_text(text, encoding="utf-8-sig", newline="\r\n")
    (folder / CARD).write_text("Fitted to hull 7.")
    assert Bundle.load(folder).digest == digest


def test_a_file_that_changes_after_loading_is_not_used(folder):
    bundle = Bundle.load(folder)
    (folder / "model.onnx").write_bytes(b"other")
    with pytest.raises(KeelwatchError, match="SHA-256"):
        bundle.read("model.onnx")

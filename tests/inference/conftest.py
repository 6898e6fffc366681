import shutil

import pytest


@pytest.fixture(scope="session")
def _exported(tmp_path_factory):
    # Imported here so that test_cuda.py runs on a GPU machine that has only torch and pytest.
    from keelwatch.training.export import write_bundle
    from tests.inference.helpers import small_model

    path = tmp_path_factory.mktemp("exported") / "bundle"
    write_bundle(path, *small_model(), card="# A card\n")
    return path


@pytest.fixture
def folder(_exported, tmp_path):
    """A small bundle that the test may spoil."""
    return shutil.copytree(_exported, tmp_path / "bundle")

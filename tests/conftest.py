import os
from pathlib import Path

import pytest
from farmland import Scene
from hypothesis import settings

KERNEL_TESTS = ("test_cube", "test_proximity", "test_confusions")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Public data that may not be redistributed with the project."""
    folder = Path(os.environ.get("SITS_CLEAN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is not here; set SITS_CLEAN_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return Scene.write(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def results(scene, tmp_path_factory):
    """The output folder of a default run. Tests that change it work on a copy."""
    out = tmp_path_factory.mktemp("results")
    scene.run(out)
    return out


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("trees", "features", "mapping") or item.path.stem in KERNEL_TESTS:
            item.add_marker(pytest.mark.kernels)

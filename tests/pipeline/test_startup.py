"""Loading libraries is most of a small job, so each command loads only those that it needs."""

import subprocess
import sys

LISTING = """
import sys
from sits_clean.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


def loaded(*arguments):
    command = [sys.executable, "-c", LISTING, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())


def test_run(scene, tmp_path):
    modules = loaded(*scene.arguments(tmp_path, "--no-accuracy"))
    assert modules & {"geopandas", "sklearn", "matplotlib"} == {"geopandas"}


def test_classify(scene, results, tmp_path):
    modules = loaded("classify", scene.rasters, "--model", results / "model.npz", "--out", tmp_path / "map.tif")
    assert modules & {"rasterio", "sklearn", "matplotlib"} == {"rasterio"}

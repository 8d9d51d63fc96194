import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from farmland import DATES, Scene, ndvi_of, pixels, refusal, true_crops, write_series

import sits_clean
from sits_clean import BlockRunner
from sits_clean.imagery import opening
from sits_clean.imagery.reading import chunks
from sits_clean.mapping.classification import BlockClassifier
from sits_clean.pipeline import learning, resources, run

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Runs the command in four blocks, and sends itself a signal when the third is due.
SIGNALLED = """
import os, sys
from contextlib import nullcontext
from sits_clean.cli import main
from sits_clean.imagery import opening
from sits_clean.imagery.reading import chunks
opening.choose_chunks = lambda grid, *_: chunks.regular_chunks(grid, 12, grid.width)
def progress(stage, done, total):
    if (stage, done) == ("Mapping", 2):
        os.kill(os.getpid(), int(sys.argv[1]))
sys.modules["sits_clean.cli.run"].progress_bars = lambda: nullcontext(progress)
main([*sys.argv[2:], "--jobs", "1"])
"""


def visible(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def work_done(monkeypatch):
    """Names the stages and blocks that are really computed, on a cube of four blocks."""
    done = []

    def spy(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: done.append(name) or function(*args, **kwargs))

    for name in ("clean", "measure_accuracy"):
        spy(run, name)
    spy(learning, "train_model")
    spy(BlockClassifier, "__call__")
    monkeypatch.setattr(opening, "choose_chunks", lambda grid, *_: chunks.regular_chunks(grid, 12, grid.width))
    monkeypatch.setattr(resources, "thread_count", lambda jobs: 1)
    return done


def interrupt(scene, out, **settings):
    def progress(stage, done, total):
        if (stage, done) == ("Mapping", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sits_clean.run(scene.rasters, scene.parcels, "crop", out, progress=progress, **settings)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_earlier_results_and_resumes(scene, results, tmp_path, work_done, name):
    out = shutil.copytree(results, tmp_path / "out")
    arguments = map(str, [int(getattr(signal, name)), *scene.arguments(out, "--overwrite")])
    stopped = subprocess.run([sys.executable, "-c", SIGNALLED, *arguments], capture_output=True, text=True)
    assert stopped.returncode and "Traceback" not in stopped.stderr
    assert visible(out) == visible(results)

    scene.run(out, "--overwrite")
    assert work_done == ["__call__"] * 2
    assert np.array_equal(pixels(out / "confidence.tif"), pixels(results / "confidence.tif"))
    assert (out / "training.csv").read_bytes() == (results / "training.csv").read_bytes()
    assert not list(out.glob(".*"))


def test_an_unfinished_run_needs_no_overwrite(scene, tmp_path, work_done):
    interrupt(scene, tmp_path)
    assert not visible(tmp_path)
    scene.run(tmp_path)
    assert work_done == ["clean", "train_model", "measure_accuracy", *["__call__"] * 4]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_run_stopped_while_moving_its_results_is_unfinished(scene, results, tmp_path, monkeypatch, flags):
    if flags:
        shutil.copytree(results, tmp_path, dirs_exist_ok=True)
    replace = Path.replace

    def failing(path, target):
        if target == tmp_path / "model.npz":
            raise OSError("the disk went away")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        refusal(*scene.arguments(tmp_path, *flags))
    assert "landcover.tif" in visible(tmp_path) and "run.json" not in visible(tmp_path)
    scene.run(tmp_path)


@pytest.mark.parametrize("change", ["setting", "image"])
def test_work_from_other_inputs_is_not_reused(tmp_path, work_done, change):
    scene = Scene.write(tmp_path)
    interrupt(scene, tmp_path / "out")
    work_done.clear()
    if change == "image":
        write_series(scene.rasters, ndvi_of(true_crops(), seed=1)[:1], DATES[:1])
    scene.run(tmp_path / "out", "--seed", int(change == "setting"))
    assert work_done == ["clean", "train_model", "measure_accuracy", *["__call__"] * 4]


@posix
@pytest.mark.parametrize("limit", [1000, 110_000, 200_000, 300_000])
def test_a_full_disk_leaves_earlier_results(scene, results, tmp_path, limit):
    import resource

    out = shutil.copytree(results, tmp_path / "out")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        message = refusal(*scene.arguments(out, "--overwrite", "--no-accuracy"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "disk space" in message
    assert visible(out) == visible(results)


def test_a_second_run_into_the_folder_is_refused(scene, results, tmp_path):
    messages = []

    def progress(stage, done, total):
        if (stage, done) == ("Mapping", 0):
            arguments = map(str, scene.arguments(tmp_path, "--overwrite", "--seed", 9))
            messages.append(
                subprocess.run([sys.executable, "-m", "sits_clean", *arguments], capture_output=True, text=True).stderr
            )

    sits_clean.run(scene.rasters, scene.parcels, "crop", tmp_path, progress=progress, accuracy=False)
    assert "Another run" in messages[0]
    assert (tmp_path / "model.npz").read_bytes() == (results / "model.npz").read_bytes()


def test_classify_resumes_too(scene, results, tmp_path, work_done):
    def progress(stage, done, total):
        if (stage, done) == ("Mapping", 3):
            raise KeyboardInterrupt

    job = (scene.cube, sits_clean.load_model(results / "model.npz"), tmp_path / "map.tif")
    with pytest.raises(KeyboardInterrupt):
        sits_clean.write_map(*job, runner=BlockRunner(1, progress=progress))
    assert not visible(tmp_path)
    sits_clean.write_map(scene.cube, *job[1:], runner=BlockRunner(1))
    assert work_done == ["__call__"] * 4
    assert np.array_equal(pixels(tmp_path / "map.tif"), pixels(results / "landcover.tif"))


def test_a_block_that_never_reached_the_disk_is_noticed(scene, results, tmp_path, monkeypatch):
    monkeypatch.setattr(rasterio.io.DatasetWriter, "write", lambda *args, **kwargs: None)
    assert "in full" in refusal(
        "classify", scene.rasters, "--model", results / "model.npz", "--out", tmp_path / "map.tif"
    )
    assert not visible(tmp_path)

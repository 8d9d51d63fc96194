import json
import subprocess
import sys
import time

import numpy as np
import pytest
from farmland import pixels, refusal

import sits_clean
from sits_clean.imagery import blocks, opening
from sits_clean.imagery.reading.chunks import regular_chunks

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process of its own on the loopback interface."""
    contact, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        common = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            contact,
        ]
        processes.append(
            subprocess.Popen([sys.executable, "-m", "dask", *arguments, *common], stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        for _ in range(600):
            if contact.exists() and contact.read_text().endswith("}"):
                break
            time.sleep(0.1)
        with distributed.Client(json.loads(contact.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(scene, results, cluster, tmp_path, monkeypatch):
    client, workers = cluster
    monkeypatch.setattr(opening, "choose_chunks", lambda grid, *_: regular_chunks(grid, 6, 16))
    copies = []

    def models_held(dask_worker):
        return sum(type(value).__name__ == "BlockClassifier" for value in dask_worker.data.values())

    def progress(stage, done, total):
        if (stage, done) == ("Mapping", 5):
            copies.extend(client.run(models_held).values())
            workers[0].kill()

    out = tmp_path / "out"
    sits_clean.run(
        scene.rasters,
        scene.parcels,
        "crop",
        out,
        scheduler=client.scheduler.address,
        accuracy=False,
        progress=progress,
    )
    assert copies == [1, 1]
    assert workers[0].poll() is not None
    assert (out / "training.csv").read_bytes() == (results / "training.csv").read_bytes()
    for name in ("landcover.tif", "confidence.tif"):
        assert np.array_equal(pixels(out / name), pixels(results / name))


def test_a_cluster_reads_a_cube_from_another_library(scene, results, cluster, tmp_path):
    cube = scene.cube.compute().drop_attrs(deep=False).chunk(y=16, x=32)
    runner = sits_clean.BlockRunner(scheduler=cluster[0].scheduler.address)
    sits_clean.write_map(cube, sits_clean.load_model(results / "model.npz"), tmp_path / "map.tif", runner=runner)
    assert np.array_equal(pixels(tmp_path / "map.tif"), pixels(results / "landcover.tif"))


def test_a_bad_address_is_named(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "CONNECT_SECONDS", 1)
    assert "dask scheduler" in refusal(*scene.arguments(tmp_path, "--scheduler", "nonsense://address"))

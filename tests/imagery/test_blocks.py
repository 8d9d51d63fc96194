import os
import signal

import numpy as np
import pytest
from imagery.rasters import scene, stored, write_series

from sits_clean import BlockRunner, open_cube
from sits_clean.imagery.blocks import block_windows

distributed = pytest.importorskip("distributed")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_sole_worker_that_restarts_finishes_the_work(tmp_path):
    ndvi = scene()[0]
    write_series(tmp_path, stored(ndvi))
    cube = open_cube(tmp_path, block_pixels=64)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        first = cluster.workers[0].pid

        def progress(stage, done, total):
            if done == 2:
                os.kill(first, signal.SIGKILL)

        runner = BlockRunner(scheduler=cluster.scheduler_address, progress=progress)
        results = list(runner.run("Reading", cube, lambda values, *_: {"values": values}, lambda _: ()))
        assert cluster.workers[0].pid != first
    assert [window for window, _ in results] == block_windows(cube)
    for window, block in results:
        np.testing.assert_array_equal(block["values"], ndvi[:, *window.toslices()].astype("float32"))

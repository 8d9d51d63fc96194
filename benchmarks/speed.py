"""Time whole commands beside their peers, on Linux.

    python benchmarks/speed.py [SECTION ...] [--real FOLDER] [--work FOLDER] [--repeats N]

Sections: peers, kernel, startup, scaling, tile, long_tile, cluster; by default all. Each command is a fresh process on
every core, timed from start to exit, and its best time counts. Exits with 1 if a target is missed. The two simulated
tiles take 20 GB in the work folder.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from scenes import real_pixels, simulated

HERE = Path(__file__).parent
PRODUCT = [sys.executable, "-m", "sits_clean"]
# A small process starts each command: a child's peak memory would otherwise begin at this one's.
METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""
missed = []


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(command, repeats=1, environment=None):
    """The best time of a command, with its peak memory."""
    runs = []
    for _ in range(repeats):
        started, metered = time.perf_counter(), [sys.executable, "-S", "-c", METER, *map(str, command)]
        done = subprocess.run(metered, capture_output=True, text=True, env=environment)
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        runs.append(Cost(time.perf_counter() - started, int(done.stdout) * 1024 / 1e9))
    return min(runs)


def target(name, value, at_least=None, at_most=None):
    met = value >= at_least if at_least else value <= at_most
    bound = f">= {at_least}" if at_least else f"<= {at_most}"
    print(f"  {'met   ' if met else 'MISSED'} {name}: {value:.3f} (target {bound})", flush=True)
    missed.extend([] if met else [name])


def imagery(scene):
    return [scene / "ndvi", *(["--masks", scene / "clouds"] if (scene / "clouds").exists() else [])]


def run_command(scene, out, *flags):
    return [
        *PRODUCT,
        "run",
        *imagery(scene),
        "--parcels",
        scene / "parcels.shp",
        "--label",
        "CROP",
        "--out",
        out,
        "--overwrite",
        *flags,
    ]


def orfeo(scene, out):
    """Its commands to stack, to train and to classify. Debian's build has no gap filling, so it skips that work."""
    stack, model = out / "stack.tif", out / "model"
    concatenate = ["otbcli_ConcatenateImages", "-il", *sorted(scene.glob("ndvi/*.tif")), "-out", stack, "int16"]
    train = ["otbcli_TrainImagesClassifier", "-io.il", stack, "-io.vd", scene / "peers.gpkg", "-io.out", model]
    train += ["-sample.vfn", "code", "-sample.mt", 5000, "-sample.bm", 0, "-sample.vtr", 0, "-classifier", "rf"]
    train += ["-classifier.rf.nbtrees", 100, "-classifier.rf.max", 25, "-classifier.rf.min", 2, "-classifier.rf.acc", 0]
    classify = ["otbcli_ImageClassifier", "-in", stack, "-model", model, "-out", out / "landcover.tif"]
    return concatenate, train, classify


def compare(scene, options):
    def timed(name, out, command):
        out.mkdir(exist_ok=True)
        return shown(name, out, *cost(command, repeats=options.repeats))

    def shown(name, out, seconds, gigabytes):
        with rasterio.open(out / "landcover.tif") as found, rasterio.open(scene / "truth.tif") as truth:
            accuracy = np.mean(found.read(1) == truth.read(1))
        print(f"  {name:38} {seconds:7.1f} s {gigabytes:5.2f} GB   map accuracy {accuracy:.1%}", flush=True)
        return seconds, accuracy

    script = [sys.executable, HERE / "peer_script.py"]
    floor = cost([*script, "sklearn", "decode", scene, scene], repeats=options.repeats).seconds
    print(f"{scene.name}: merely decoding the files takes {floor:.1f} s")
    runs, maps = [], []
    for library in ["sklearn", *(["onedal"] if find_spec("sklearnex") else [])]:
        out = options.work / library
        runs.append(timed(f"{library} script, whole job", out, [*script, library, "run", scene, out]))
        maps.append(timed(f"{library} script, classify", out, [*script, library, "classify", scene, out]))
    if shutil.which("otbcli_ImageClassifier") and not options.without_orfeo:
        (out := options.work / "orfeo").mkdir(exist_ok=True)
        steps = np.array([cost(command) for command in orfeo(scene, out)])
        runs.append(shown("Orfeo ToolBox, whole job", out, steps[:, 0].sum(), steps[:, 1].max()))
        maps.append(shown("Orfeo ToolBox, classify", out, steps[::2, 0].sum(), steps[::2, 1].max()))

    out = options.work / "product"
    default = timed("sits-clean run", out, run_command(scene, out))
    bare = timed(
        "sits-clean run, the peers' work",
        out,
        run_command(scene, out, "--method", "none", "--no-accuracy", "--no-report"),
    )
    classify = [
        *PRODUCT,
        "classify",
        *imagery(scene),
        "--model",
        out / "model.npz",
        "--out",
        out / "landcover.tif",
        "--overwrite",
    ]
    mapping = timed("sits-clean classify, uncleaned model", out, classify)
    target("default run, times the fastest peer", min(runs)[0] / default[0], at_least=2)
    target("its accuracy over that peer's", default[1] / min(runs)[1], at_least=1)
    target("the peers' work, times the fastest", min(runs)[0] / bare[0], at_least=3)
    target("classify, times the fastest peer", min(maps)[0] / mapping[0], at_least=4)


def peers(options):
    compare(simulated(options.work), options)
    for copies in (2, 1) if options.real else ():
        compare(real_pixels(options.work, options.real, copies), options)


def kernel(options):
    """One scikit-learn forest, applied by scikit-learn and by the kernel to the same 500,000 pixels."""
    from sklearn.ensemble import RandomForestClassifier

    from sits_clean import extract_samples, open_cube, read_parcels
    from sits_clean.features.gaps import profiles
    from sits_clean.features.schema import elapsed_days
    from sits_clean.trees.flat import FlatTrees
    from sits_clean.trees.forest import grow_forest
    from sits_clean.trees.walk import class_votes

    def best(work):
        seconds = []
        for _ in range(options.repeats + 1):
            started, result = time.perf_counter(), work()
            seconds.append(time.perf_counter() - started)
        return min(seconds), result

    def measure(scene):
        cube = open_cube(scene / "ndvi", masks=imagery(scene)[2:])
        samples = extract_samples(cube, read_parcels(scene / "parcels.shp", "CROP", cube))
        x, labels = samples.filter(like="ndvi_").to_numpy(), samples["code"].to_numpy() - 1
        pixels = profiles(cube[:, :708, :708].to_numpy(), elapsed_days(cube["time"].to_numpy()))[0]
        with rasterio.open(scene / "truth.tif") as raster:
            truth = raster.read(1)[:708, :708].ravel() - 1
        their_fit, forest = best(lambda: RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(x, labels))
        our_fit, grown = best(lambda: grow_forest(x, labels, labels.max() + 1))
        trees = FlatTrees.from_sklearn(forest)
        theirs, expected = best(lambda: forest.predict(pixels))
        ours, found = best(lambda: class_votes(trees, pixels, None).argmax(axis=1))
        own, mapped = best(lambda: class_votes(grown, pixels, None).argmax(axis=1))
        print(
            f"{scene.name}: predict {theirs:.2f} s in scikit-learn, {ours:.2f} s in the kernel ({own:.2f} s if binned)"
        )
        print(f"  fit {len(x):,} samples: {their_fit:.2f} s in scikit-learn, {our_fit:.2f} s binned")
        print(f"  accuracy {np.mean(expected == truth):.1%} and {np.mean(mapped == truth):.1%}")
        target("share of equal classes", np.mean(found == expected), at_least=1)
        target("kernel, times scikit-learn", theirs / ours, at_least=4)
        target("grower, times scikit-learn", their_fit / our_fit, at_least=3)

    measure(simulated(options.work))
    if options.real:
        measure(real_pixels(options.work, options.real, 1))


def startup(options):
    demo = [*PRODUCT, "run", HERE.parent / "pipelines/demo.toml", "--out", options.work / "demo", "--overwrite"]
    print("start-up")
    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
        target("demo, first run, seconds", cost(demo, environment=fresh).seconds, at_most=30)
        target("demo, later runs, seconds", cost(demo, repeats=options.repeats, environment=fresh).seconds, at_most=5)
    target("--help, seconds", cost([*PRODUCT, "--help"], repeats=5).seconds, at_most=0.3)
    target("run --help, seconds", cost([*PRODUCT, "run", "--help"], repeats=5).seconds, at_most=0.3)


def scaling(options):
    base, out = {"size": 1024, "dates": 23, "classes": 10, "parcel_pixels": 500}, options.work / "product"
    first = cost(run_command(simulated(options.work, **base), out), repeats=options.repeats)
    print(f"scaling from {base}: {first.seconds:.1f} s, {first.gigabytes:.2f} GB")
    for name, change in {
        "dates": {"dates": 230},
        "parcels": {"parcel_pixels": 50},
        "classes": {"classes": 100},
    }.items():
        grown = cost(run_command(simulated(options.work, **base | change), out))
        target(f"ten times the {name}, time factor", grown.seconds / first.seconds, at_most=10)
        target(f"ten times the {name}, memory factor", grown.gigabytes / first.gigabytes, at_most=10)


def tile(options):
    out = options.work / "product"
    small = cost(run_command(simulated(options.work), out), repeats=options.repeats)
    whole = cost(run_command(simulated(options.work, size=10_980), out))
    print(f"a whole tile: {whole.seconds:.0f} s")
    target("peak memory, GB", whole.gigabytes, at_most=2)
    target("time per pixel over the 2048² scene's", whole.seconds / small.seconds * (2048 / 10_980) ** 2, at_most=1.25)
    target("report, MB", (out / "report.html").stat().st_size / 1e6, at_most=5)


def long_tile(options):
    whole = cost(run_command(simulated(options.work, size=10_980, dates=70), options.work / "product"))
    print(f"a whole tile of 70 dates: {whole.seconds:.0f} s, {whole.gigabytes:.2f} GB")


def cluster(options):
    """The tile on local threads, and on as many one-thread workers on this machine."""
    from distributed import LocalCluster

    scene, out = simulated(options.work, size=10_980), options.work / "product"

    def run(name, *flags):
        whole = cost(run_command(scene, out, *flags))
        timings = json.loads((out / "run.json").read_text())["timings"]
        in_blocks = timings["sampling"] + timings["mapping"]
        print(f"{name}: {whole.seconds:.0f} s, {in_blocks:.0f} s of it sampling and mapping; {whole.gigabytes:.2f} GB")
        with rasterio.open(out / "landcover.tif") as raster:
            return raster.read(1)

    local = run("threads")
    with LocalCluster(threads_per_worker=1, dashboard_address=None, memory_limit=None) as workers:
        shared = run(f"{len(workers.workers)} workers", "--scheduler", workers.scheduler_address)
    target("share of equal pixels", np.mean(shared == local), at_least=1)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (peers, kernel, startup, scaling, tile, long_tile, cluster)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--real", type=Path, help="a folder of real NDVI images with ISO dates in their names")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "sits-clean-benchmarks")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--without-orfeo", action="store_true", help="skip the slowest peer")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections:
        sections[name](arguments)
    sys.exit(bool(missed))

"""Time whole commands beside their peers, on Linux, and print the tables of docs/performance.md.

    python benchmarks/speed.py [SECTION ...] [--real FOLDER] [--earlier CHECKOUT] [--work FOLDER] [--repeats N]

Sections: peers, commands, files, scaling, methods, startup, cluster, tile, parts; by default all. Each command is a
fresh process on every core, timed from start to exit, and its best time counts. Exits with 1 if a target is missed.
The scenes take 15 GB in the work folder.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import rasterio
from scenes import long_tailed, real_pixels, sentinel2_products, simulated, ten_bands, three_years, with_dates
from timing import Cost, cost, missed, table, target

HERE = Path(__file__).parent
PRODUCT = [sys.executable, "-m", "sits_clean"]
DECODE = """
import concurrent.futures, os, pathlib, sys, rasterio
def decode(path):
    with rasterio.open(path) as raster:
        raster.read([int(band) for band in sys.argv[2:]] or None)
with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(decode, [path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.is_file()]))
"""


def imagery(scene):
    return [scene / "ndvi", *(["--masks", scene / "clouds"] if (scene / "clouds").exists() else [])]


def inputs(scene, rasters=None):
    return [*(rasters or imagery(scene)), "--parcels", scene / "parcels.shp", "--label", "CROP"]


def product(command, out, *arguments):
    return [*PRODUCT, command, *arguments, "--out", out, "--overwrite"]


def earlier_cost(options, command):
    """A command's cost in the earlier checkout, which first runs the demo so that its kernels are compiled."""
    environment = os.environ | {"PYTHONPATH": str(options.earlier), "PYTHONSAFEPATH": "1"}
    cost(product("run", options.work / "earlier-demo", options.earlier / "pipelines/demo.toml"), 1, environment)
    return cost(command, 1, environment)


def landcover(folder):
    with rasterio.open(folder / "landcover.tif") as raster:
        return raster.read(1)


def orfeo(scene, out):
    """Its commands to stack, to train and to classify. Debian's build has no gap filling, so it skips that work."""
    stack, model = out / "stack.tif", out / "model"
    concatenate = ["otbcli_ConcatenateImages", "-il", *sorted(scene.glob("ndvi/*.tif")), "-out", stack, "int16"]
    train = ["otbcli_TrainImagesClassifier", "-io.il", stack, "-io.vd", scene / "peers.gpkg", "-io.out", model]
    train += ["-sample.vfn", "code", "-sample.mt", 5000, "-sample.bm", 0, "-sample.vtr", 0, "-classifier", "rf"]
    train += ["-classifier.rf.nbtrees", 100, "-classifier.rf.max", 25, "-classifier.rf.min", 2, "-classifier.rf.acc", 0]
    classify = ["otbcli_ImageClassifier", "-in", stack, "-model", model, "-out", out / "landcover.tif"]
    return concatenate, train, classify


def compare(scene, options, speed_up):
    (out := options.work / "map").mkdir(exist_ok=True)
    with rasterio.open(scene / "truth.tif") as raster:
        truth = raster.read(1)
    found = {}  # a program's whole job, its time from a saved model to the map, and the map's accuracy

    for library in ["sklearn", *(["onedal"] if find_spec("sklearnex") else [])]:
        script = [sys.executable, HERE / "peer_script.py", library]
        whole, mapping = (cost([*script, task, scene, out], options.repeats) for task in ("run", "classify"))
        found[f"Script with {library}"] = whole, mapping.seconds, np.mean(landcover(out) == truth)
    if shutil.which("otbcli_ImageClassifier") and not options.without_orfeo:
        steps = np.array([cost(command) for command in orfeo(scene, out)])
        whole = Cost(steps[:, 0].sum(), steps[:, 1].max())
        found["Orfeo ToolBox"] = whole, steps[::2, 0].sum(), np.mean(landcover(out) == truth)
    fastest, quickest_map = min(found.values()), min(mapping for _, mapping, _ in found.values())

    out = options.work / "product"
    bare = ["--method", "none", "--no-accuracy", "--no-report", "--smoothing", "none"]
    classify = product("classify", out / "landcover.tif", *imagery(scene), "--model", out / "model.npz")
    for name, flags in {"`run`": [], "`run`, only the peers' work": bare}.items():
        whole = cost(product("run", out, *inputs(scene), *flags), options.repeats)
        found[name] = whole, cost(classify, options.repeats).seconds, np.mean(landcover(out) == truth)
    table(
        [scene.name, "Whole job", "Saved model to map", "Map accuracy"],
        [(name, whole, f"{mapping:.1f} s", f"{right:.1%}") for name, (whole, mapping, right) in found.items()],
    )
    default, same_work = list(found.values())[-2:]
    target("default run, times the fastest peer", fastest[0].seconds / default[0].seconds, at_least=speed_up)
    target("its accuracy over that peer's", default[2] / fastest[2], at_least=1)
    target("the peers' work, times the fastest", fastest[0].seconds / same_work[0].seconds, at_least=3)
    target("classify, times the fastest peer", quickest_map / default[1], at_least=4)


def peers(options):
    compare(simulated(options.work), options, speed_up=4)
    if options.real:
        compare(real_pixels(options.work, options.real, 1), options, speed_up=2)


def commands(options):
    """Each command, and a script that calls its public functions."""
    scene, out = simulated(options.work), options.work / "stages"
    out.mkdir(exist_ok=True)
    samples, cleaned, model, mapped, points = (
        out / name for name in ("samples.parquet", "cleaned.parquet", "model.npz", "map.tif", "points.gpkg")
    )
    files = f"'{scene}/ndvi', '{scene}/parcels.shp', 'CROP'"
    cube = f"cube = s.open_cube('{scene}/ndvi', masks='{scene}/clouds')"
    whole = f"({files}, '{out}/run', masks='{scene}/clouds', overwrite=True)"
    stages = {
        "inspect": ([*PRODUCT, "inspect", *inputs(scene)], f"s.inspect_inputs({files}, masks='{scene}/clouds')"),
        "check": (product("check", out / "run", *inputs(scene)), f"s.check{whole}"),
        "run": (product("run", out / "run", *inputs(scene)), f"s.run{whole}"),
        "sample": (
            product("sample", samples, *inputs(scene)),
            f"{cube}; parcels = s.read_parcels('{scene}/parcels.shp', 'CROP', cube); "
            f"s.write_samples(s.extract_samples(cube, parcels), '{samples}', overwrite=True)",
        ),
        "clean": (
            product("clean", cleaned, samples),
            f"s.write_samples(s.clean_samples(s.read_samples('{samples}')), '{cleaned}', overwrite=True)",
        ),
        "train": (
            product("train", model, cleaned),
            f"s.save_model(s.train_model(s.read_samples('{cleaned}')), '{model}', overwrite=True)",
        ),
        "classify": (
            product("classify", mapped, *imagery(scene), "--model", model),
            f"{cube}; s.write_map(cube, s.load_model('{model}'), '{mapped}', overwrite=True)",
        ),
        "design": (product("design", points, mapped), f"s.design_sample('{mapped}')"),
        "assess": (
            [*PRODUCT, "assess", mapped, "--parcels", scene / "truth.gpkg", "--label", "CROP"],
            f"s.assess_map('{mapped}', '{scene}/truth.gpkg', 'CROP')",
        ),
    }
    found = {
        name: [
            cost(way, options.repeats) for way in (command, [sys.executable, "-c", f"import sits_clean as s; {code}"])
        ]
        for name, (command, code) in stages.items()
    }
    table(["Stage", "Command", "Python"], [(f"`{name}`", *costs) for name, costs in found.items()])
    target(
        "Python over the commands, worst", max(api.seconds / cli.seconds for cli, api in found.values()), at_most=1.1
    )

    extras = ["--majority", 3, "--probabilities", "--parcel-classes", "--formats", "shapefile"]
    loaded = cost(product("run", out / "run", *inputs(scene), *extras), options.repeats)
    table(["Optional outputs", "`run`"], [("None", found["run"][0]), ("All four", loaded)])
    target("every optional output, times a default run", loaded.seconds / found["run"][0].seconds, at_most=1.3)


def product_targets(decoding, inspect, run):
    target("run on products, times their decoding", run / decoding, at_most=1.7)
    target("inspect on products, times their decoding", inspect / decoding, at_most=0.15)


def files(options):
    """Other imagery than NDVI GeoTIFFs, beside merely decoding what a run reads of it."""
    scene, out = simulated(options.work), options.work / "product"
    products, bands = sentinel2_products(scene), ten_bands(scene)
    masked = [bands, "--masks", scene / "clouds"]
    kinds = {
        "12 Sentinel-2 products in JPEG 2000": ([products], [products]),
        "23 GeoTIFFs of ten bands, for NDVI": ([bands, 3, 7], masked),
        "The same, with `--extra-bands all`": ([bands], [*masked, "--extra-bands", "all"]),
    }
    found = {
        name: (
            cost([sys.executable, "-c", DECODE, *decoded], options.repeats).seconds,
            cost([*PRODUCT, "inspect", *rasters], options.repeats).seconds,
            cost(product("run", out, *inputs(scene, rasters)), options.repeats),
        )
        for name, (decoded, rasters) in kinds.items()
    }
    table(
        ["Imagery", "Decoding", "`inspect`", "`run`"],
        [(name, f"{decoding:.1f} s", f"{inspect:.1f} s", run) for name, (decoding, inspect, run) in found.items()],
    )
    (decoding, inspect, run), (two, _, ndvi), (ten, _, every) = found.values()
    product_targets(decoding, inspect, run.seconds)
    target("ten bands less their extra decoding, times NDVI", (every.seconds - ten + two) / ndvi.seconds, at_most=2)


def scaling(options):
    base = {"size": 1024, "dates": 23, "classes": 10, "parcel_pixels": 500}
    changes = {
        "1024² pixels, 23 dates, 10 classes, 1,800 parcels": {},
        "Ten times the dates": {"dates": 230},
        "Ten times the parcels": {"parcel_pixels": 50},
        "Ten times the classes": {"classes": 100},
    }
    found = {
        name: cost(product("run", options.work / "product", *inputs(simulated(options.work, **base | change))))
        for name, change in changes.items()
    }
    table(["Scene", "`run`"], found.items())
    first, *grown = np.array(list(found.values()))
    target("ten times the input, worst factor in time or memory", (grown / first).max(), at_most=10)

    scene = simulated(options.work, **base)
    others = {
        "Ten times the parcels, under 150 codes that are mostly rare and look alike": inputs(
            long_tailed(simulated(options.work, **base | {"parcel_pixels": 50}))
        ),
        "Warped to another CRS": [*inputs(scene), "--crs", "EPSG:3035"],
        "Three years of imagery and labels": inputs(three_years(scene)),
    }
    table(
        ["Scene", "`run`"], [(name, cost(product("run", options.work / "other", *own))) for name, own in others.items()]
    )


def methods(options):
    """The paper's two filters, on a table of 45,000 samples."""
    samples, out = options.work / "45000.csv", options.work / "cleaned.csv"
    cost(product("sample", samples, *inputs(simulated(options.work)), "--samples-per-class", 4500))
    commands = {name: product("clean", out, samples, "--method", name) for name in ("binary", "max-ancestor")}
    found = {name: cost(command, options.repeats) for name, command in commands.items()}
    table(["Method", "`clean`"], found.items())
    for name, command in commands.items() if options.earlier else ():
        target(f"{name}, times the earlier", earlier_cost(options, command).seconds / found[name].seconds, at_least=3)


def startup(options):
    demo = product("run", options.work / "demo", HERE.parent / "pipelines/demo.toml")
    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
        found = {
            "The demo, first run, with compilation": (cost(demo, 1, fresh).seconds, 30),
            "The demo, later runs": (cost(demo, options.repeats, fresh).seconds, 5),
            "`--help`": (cost([*PRODUCT, "--help"], 5).seconds, 0.3),
            "`run --help`": (cost([*PRODUCT, "run", "--help"], 5).seconds, 0.3),
        }
    table(["Command", "Seconds"], [(name, f"{seconds:.2f}") for name, (seconds, _) in found.items()])
    for name, (seconds, limit) in found.items():
        target(name, seconds, at_most=limit)


def cluster(options):
    """A run on local threads, and on as many one-thread workers on this machine."""
    from distributed import LocalCluster

    out = options.work / "product"
    command = product("run", out, *inputs(simulated(options.work)))
    local, expected = cost(command), landcover(out)
    with LocalCluster(threads_per_worker=1, dashboard_address=None, memory_limit=None) as workers:
        shared = cost([*command, "--scheduler", workers.scheduler_address], repeats=2)  # workers load once
    table(["Blocks run on", "`run`"], [("Threads", local), ("Workers on the same cores", shared)])
    target("share of equal pixels", np.mean(landcover(out) == expected), at_least=1)


def tile(options):
    scene, out = simulated(options.work, size=10_980), options.work / "product"
    run, report = cost(product("run", out, *inputs(scene))), (out / "report.html").stat().st_size
    if options.earlier:
        earlier = earlier_cost(options, product("run", options.work / "earlier", *inputs(scene)))
        target(f"run, times the earlier checkout's {earlier}", run.seconds / earlier.seconds, at_most=1)
    check, longer = (
        cost(product("check", out, *inputs(scene))),
        cost(product("run", out, *inputs(with_dates(scene, 70)))),
    )
    products = sentinel2_products(scene)
    on_products = {
        "Merely decoding 12 products in JPEG 2000": cost([sys.executable, "-c", DECODE, products]),
        "`inspect` on them": cost([*PRODUCT, "inspect", products]),
        "`run` on them": cost(product("run", out, *inputs(scene, [products]))),
    }
    table(
        ["10,980² pixels, 200,000 parcels", "Cost"],
        [("`run`, 23 dates", run), ("`run`, 70 dates", longer), ("`check`, 23 dates", check), *on_products.items()],
    )
    product_targets(*(one.seconds for one in on_products.values()))
    target("peak memory, GB", max(run.gigabytes, longer.gigabytes, check.gigabytes), at_most=1.5)
    target("check, times run", check.seconds / run.seconds, at_most=0.5)
    target("report, MB", report / 1e6, at_most=10)


def parts(options):
    """The scripts that time one part each, and hold its targets."""
    for script, *arguments in (
        ["stac.py", "--work", options.work, "--repeats", 1],
        ["layouts.py", options.work],
        ["cleaning_cost.py"],
        ["cleaning_cost.py", "--pixels", 1, "--no-peer"],
        ["kernels.py", "--work", options.work],
        ["proximities.py"],
    ):
        if subprocess.run([sys.executable, HERE / script, *map(str, arguments)], check=False).returncode:
            missed.append(script)


if __name__ == "__main__":
    every = (peers, commands, files, scaling, methods, startup, cluster, tile, parts)
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--real", type=Path, help="a folder of real NDVI images with ISO dates in their names")
    parser.add_argument("--earlier", type=Path, help="a checkout of version 0.1.1, to time beside this one")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "sits-clean-benchmarks")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--without-orfeo", action="store_true", help="skip the slowest peer")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(HERE.parent / "sits_clean", quiet=1)  # as pip does for the peers
    for name in arguments.sections:
        sections[name](arguments)
    sys.exit(bool(missed))

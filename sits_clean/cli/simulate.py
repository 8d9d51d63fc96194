"""``sits-clean simulate``."""

import shutil
from pathlib import Path
from typing import Any

import click

from sits_clean.cli.options import PATH, Command
from sits_clean.errors import InputError

RECIPE = """\
# A simulated scene; truth.gpkg holds the true labels.
rasters = "ndvi"
{masks}parcels = "parcels.shp"
label = "CROP"
id = "ID_PARCEL"
out = "results"
"""
FOLDERS = {"ndvi": "NDVI_", "clouds": "CLOUD_"}


@click.command(cls=Command, context_settings={"show_default": True})
@click.argument("folder", required=False, type=PATH)
@click.option("--out", type=PATH, metavar="DIR", help="The folder to write, if FOLDER is not given.")
@click.option("--size", default=192, metavar="PIXELS", help="The side of the scene.")
@click.option("--dates", "n_dates", default=15, metavar="N", help="Images over one year.")
@click.option("--classes", "n_classes", default=5, metavar="N", help="Crops.")
@click.option("--parcel-pixels", default=110.0, metavar="N", help="The mean size of a field.")
@click.option("--noise", default=0.2, metavar="SHARE", help="Parcels with a wrong label.")
@click.option("--clouds", default=0.1, metavar="SHARE", help="Mean cloud cover.")
@click.option("--seed", default=0, type=click.IntRange(0), metavar="N", help="The seed of every random choice.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier simulated scene.")
def simulate(folder: Path | None, out: Path | None, overwrite: bool, **settings: Any) -> None:
    """Write a simulated crop scene to try things on.

    It has dated NDVI images with clouds, a parcel file with some wrong labels, the true labels, and a recipe.
    """
    from sits_clean.runtime.staging import staged_folder
    from sits_clean.studies.scene import simulate_scene

    if not (out := out or folder):
        raise InputError("Name the folder to write, as in: sits-clean simulate --out scene")
    names = ["parcels.shp", "parcels.dbf", "truth.gpkg", "truth.tif", "recipe.toml"]
    earlier = [out / name for name in FOLDERS if (out / name).exists()]
    for old in earlier:
        if not (out / "truth.tif").exists() or any(
            not path.name.startswith(FOLDERS[old.name]) for path in old.iterdir()
        ):
            raise InputError(f"{old} holds files that are not from a simulated scene. Choose another folder.")
    with staged_folder(out, names, overwrite) as staged:
        simulate_scene(staged, **settings)
        masks = 'masks = "clouds"\n' if settings["clouds"] else ""
        (staged / "recipe.toml").write_text(RECIPE.format(masks=masks), encoding="utf-8")
        for old in earlier:
            shutil.rmtree(old)
    click.echo(f"Wrote a simulated scene to {out}. Map it with: sits-clean run {out / 'recipe.toml'}")

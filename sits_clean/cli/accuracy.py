"""The commands that score a map: ``design`` and ``assess``."""

import json
from pathlib import Path
from typing import Any

import click

import sits_clean
from sits_clean.cli.console import print_notes, print_table
from sits_clean.cli.options import PATH, SettingsCommand, parcels_option, pick

map_argument = click.argument("landcover", metavar="MAP", type=PATH)


@click.command(cls=SettingsCommand, settings=["DesignSettings", "CommonSettings"])
@map_argument
@click.option("--out", required=True, type=PATH, metavar="POINTS.gpkg", help="The points to label.")
def design(landcover: Path, out: Path, **flags: Any) -> None:
    """Draw a stratified sample to label, for assess."""
    from sits_clean.accuracy.class_map import open_class_map
    from sits_clean.export.points import write_points
    from sits_clean.runtime.staging import refuse_inputs
    from sits_clean.settings.stages import CommonSettings, DesignSettings

    common = pick(CommonSettings, flags)
    refuse_inputs([out], [landcover])
    points = sits_clean.design_sample(landcover, seed=common.seed, **dict(pick(DesignSettings, flags)))
    with open_class_map(landcover) as opened:
        write_points(points, opened.labels.values() or sorted(set(points["stratum"])), out, common.overwrite)
    click.echo(f"Wrote {len(points):,} points to {out}. Fill their label in QGIS, then run:")
    click.echo(f"sits-clean assess {landcover} --parcels {out} --label label")


@click.command(cls=SettingsCommand, settings=["ParcelSettings"])
@map_argument
@parcels_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def assess(landcover: Path, parcels: tuple[Path, ...], as_json: bool, **flags: Any) -> None:
    """Score a map against trusted labels.

    Points give accuracy and class areas weighted by area, which hold for a random sample such as design draws.
    """
    import pandas as pd

    from sits_clean.export.outcome import assessment_sentence
    from sits_clean.settings.parcels import ParcelSettings

    result = sits_clean.assess_map(landcover, list(parcels), **dict(pick(ParcelSettings, flags)))
    if as_json:
        click.echo(json.dumps(result, indent=1, ensure_ascii=False))
        return
    click.echo(assessment_sentence(result) + "\n")
    classes = pd.DataFrame(result["classes"])
    if areas := result["areas"]:
        table = pd.DataFrame(areas["classes"]).rename(columns=lambda name: "±" if "margin" in name else name)
    else:
        table = classes[["label", "parcels", "precision", "recall", "f1"]]
    print_table(table.infer_objects())
    click.echo(f"\n{'Points' if areas else 'Pixels'}, with the reference in rows and the map in columns:")
    print_table(pd.DataFrame(result["confusion_matrix"], classes["label"], list(classes["label"])).astype(int))
    print_notes(result["notes"])

"""The features of all reference files and layers, as one table on the imagery's grid."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, match_column, require_column
from sits_clean.formats.conditions import select_rows
from sits_clean.formats.folders import folder_members, is_folder
from sits_clean.formats.selection import Selection, known_crs
from sits_clean.formats.vectors import read_vectors, swapped
from sits_clean.imagery.grid import Grid
from sits_clean.parcels.identity import shape_ids
from sits_clean.parcels.regions import is_raster, read_regions
from sits_clean.parcels.shapes import lines_as_areas, on_grid, shapes_on
from sits_clean.settings.parcels import ParcelSettings

Reference: TypeAlias = str | Path | gpd.GeoDataFrame
LAYER = "layer"


@dataclass(frozen=True)
class Features:
    """Rows of ``attributes``, and for each its ``shape``, ``shape_id``, ``label`` and whether it is ``mapped``."""

    name: str
    attributes: pd.DataFrame
    rows: pd.DataFrame
    label_column: str
    notes: list[str]


def describe(source: Reference) -> str:
    return "the parcel table" if isinstance(source, gpd.GeoDataFrame) else str(source)


def _each(sources: Reference | Sequence[Reference]) -> list[Reference]:
    """The sources, with patterns expanded. A file that is given twice is read once."""
    found: dict[object, Reference] = {}
    for source in [sources] if isinstance(sources, str | Path | gpd.GeoDataFrame) else sources:
        if isinstance(source, gpd.GeoDataFrame):
            found[id(source)] = source
            continue
        matches = [] if Path(source).exists() else sorted(glob.glob(str(source)))  # noqa: PTH207
        found |= {Path(path).resolve(): Path(path) for path in matches or [str(source)]}
    if not found:
        raise InputError("No parcels were given. Name a file with `parcels`.")
    return list(found.values())


def source_files(sources: Sequence[Path]) -> list[Path]:
    """The files behind patterns and folders."""
    paths = map(Path, _each(sources))
    return [file for path in paths for file in (folder_members(path, str(path)) if is_folder(path) else [path])]


def _layers(source: Reference, settings: ParcelSettings, grid: Grid) -> dict[str, gpd.GeoDataFrame]:
    crs, where, name = settings.parcels_crs, settings.where, describe(source)
    if isinstance(source, gpd.GeoDataFrame):
        table = source.set_crs(known_crs(name, source.crs, crs), allow_override=True)
        return {name: select_rows(table, where, name)}
    if is_raster(Path(source)):
        return {Path(source).stem: select_rows(read_regions(Path(source), grid, settings), where, name)}
    selection = Selection(
        settings.layer, settings.label, where, grid, crs, settings.engine, (settings.id,), settings.encoding
    )
    return read_vectors(Path(source), selection)


def _placed(layer: gpd.GeoDataFrame, grid: Grid, name: str) -> tuple[np.ndarray, list[str]]:
    """A layer's shapes on the grid. If only their mirror image lies on it, the file has x and y the wrong way round."""
    shapes, notes = shapes_on(grid, layer.geometry, name), []
    if not on_grid(grid, shapes).any():
        mirrored = shapes_on(grid, gpd.GeoSeries(swapped(layer.geometry.to_numpy()), crs=layer.crs), name)
        if on_grid(grid, mirrored).any():
            shapes, notes = mirrored, [f"{name} has its two axes swapped; they were put right."]
    shapes, about_lines = lines_as_areas(shapes, grid, name)
    return shapes, [*layer.attrs.get("notes", []), *notes, *about_lines]


def _refuse_versions(source: str, shapes: dict[str, np.ndarray]) -> None:
    """The files of a folder are read together only if they are not years or copies of one another."""
    every = np.concatenate(list(shapes.values()))
    layer = np.repeat(np.arange(len(shapes)), [len(own) for own in shapes.values()])
    one, other = shapely.STRtree(every).query(shapely.point_on_surface(every), "intersects")
    covered = np.isin(np.arange(len(every)), one[layer[one] != layer[other]])
    if (pd.Series(covered).groupby(layer).mean() > 0.5).any():
        raise InputError(
            f"{source} has several layers that cover the same ground: {listed(shapes)}. "
            'Choose one with `layer`, or all with `layer="*"`.'
        )


def _label_column(table: pd.DataFrame, label: str | None, name: str, several: bool) -> str:
    try:
        return require_column(table.columns, label, name, "label")
    except InputError as error:
        hint = f' If each file or layer holds one class and is named for it, give `label="{LAYER}"`.'
        raise InputError(f"{error}{hint if several else ''}") from None


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, in which names that differ only by case are one column, and a column of mixed types is text."""
    if len(tables) == 1:
        return tables[0]
    spelling = {folded(name): name for table in reversed(tables) for name in table.columns}
    renamed = [
        table.rename(columns={name: spelling[folded(name)] for name in table if spelling[folded(name)] not in table})
        for table in tables
    ]
    stacked = pd.concat([table.convert_dtypes() for table in renamed], ignore_index=True)
    mixed = [name for name in stacked if pd.api.types.infer_dtype(stacked[name]).startswith("mixed")]
    return stacked.astype(dict.fromkeys(mixed, "string"))


def read_features(sources: Reference | Sequence[Reference], settings: ParcelSettings, grid: Grid) -> Features:
    """Read every source. Of several files or layers, each row's is named in the column ``layer``."""
    read = [(source, _layers(source, settings, grid)) for source in _each(sources)]
    names = [name for _, layers in read for name in layers]
    several = len(names) > 1
    tables, rows, notes = [], [], [f"Read together: {listed(names)}."] if several else []
    for source, layers in read:
        mapped, placed = isinstance(source, Path) and is_raster(source), {}
        for own_name, layer in layers.items():
            name = describe(source) + (f" ({own_name})" if len(layers) > 1 else "")
            layer = layer.reset_index(drop=not all(layer.index.names) or bool({*layer.index.names} & {*layer.columns}))
            table = pd.DataFrame(layer.drop(columns=layer.geometry.name))
            if (several or folded(settings.label) == LAYER) and not match_column(table.columns, LAYER):
                table[LAYER] = own_name
            shapes, own_notes = _placed(layer, grid, name)
            placed[own_name] = shapes[on_grid(grid, shapes)]
            column = "value" if mapped else _label_column(table, settings.label, name, several)
            own = {"shape": shapes, "shape_id": shape_ids(layer.geometry), "label": table[column], "mapped": mapped}
            rows.append(pd.DataFrame(own))
            tables.append(table)
            notes += own_notes
        if len(layers) > 1 and not settings.layer:
            _refuse_versions(describe(source), placed)
    found = pd.concat(rows, ignore_index=True)
    features = Features(listed((describe(source) for source, _ in read), 3), _stacked(tables), found, column, notes)
    if not on_grid(grid, found["shape"].to_numpy()).any():
        raise _off_the_imagery(features.name, grid, found["shape"].to_numpy(), settings.where)
    return features


def _off_the_imagery(source: object, grid: Grid, shapes: np.ndarray, where: str | None) -> InputError:
    def extent(bounds: Any) -> str:
        return "x {0:.7g} to {2:.7g}, y {1:.7g} to {3:.7g}".format(*bounds)

    if where and not len(shapes):
        return InputError(f"No parcel of {source} on the imagery meets `where` ({where}). Check the condition.")
    place = f" The parcels span {extent(shapely.total_bounds(shapes))}." if any(shapes) else ""
    return InputError(
        f"No parcel of {source} overlaps the imagery, which spans {extent(grid.bounds)}.{place} "
        "Check that both cover the same place, and that the file's CRS is right (`parcels_crs` overrides it)."
    )

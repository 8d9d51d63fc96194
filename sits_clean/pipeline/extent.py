"""The area to take from a catalogue when none is given."""

import glob
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path

import geopandas as gpd

from sits_clean.errors import InputError
from sits_clean.formats.conditions import select_rows
from sits_clean.formats.selection import Selection, known_crs
from sits_clean.formats.vectors import read_vectors
from sits_clean.imagery.area import Area, raster_grid, read_aoi
from sits_clean.parcels.regions import is_raster
from sits_clean.parcels.sources import Reference, describe
from sits_clean.settings.parcels import ParcelSettings


def default_area(
    parcels: Sequence[Reference], settings: ParcelSettings, map_within: Path | None = None
) -> Callable[[], Area] | None:
    """A function that reads the extent of the selected parcels and of what is to be mapped; None without parcels."""
    return partial(_extent, parcels, settings, map_within) if parcels else None


def _extent(parcels: Sequence[Reference], settings: ParcelSettings, map_within: Path | None) -> Area:
    area = reduce(Area.__or__, (part for source in parcels for part in _parts(source, settings)))
    if not area.outlines:
        raise InputError(f"{describe(parcels[0])} has no shapes to take the area from. Check the file and `where`.")
    return area | read_aoi(str(map_within), None) if map_within else area


def _parts(source: Reference, settings: ParcelSettings) -> Iterator[Area]:
    crs, where = settings.parcels_crs, settings.where
    if isinstance(source, gpd.GeoDataFrame):
        table = source.set_crs(known_crs(describe(source), source.crs, crs), allow_override=True)
        yield Area.of_shapes(select_rows(table, where, describe(source)).geometry)
        return
    selection = Selection(settings.layer, settings.label, where, None, crs, settings.engine, (), settings.encoding)
    matches = [] if Path(source).exists() else glob.glob(str(source))  # noqa: PTH207
    for path in map(Path, matches or [str(source)]):
        if is_raster(path):
            grid = raster_grid(path)
            yield Area.of_box(grid.bounds, grid.crs)
        else:
            yield from (Area.of_shapes(layer.geometry) for layer in read_vectors(path, selection).values())

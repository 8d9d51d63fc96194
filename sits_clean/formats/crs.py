"""A CRS as the user or a file states it."""

import re
from typing import Any

import pyproj
from rasterio.crs import CRS

from sits_clean.errors import InputError


def parse_crs(crs: Any) -> pyproj.CRS:
    """A CRS from an EPSG code, a name, WKT, a PROJ string or another library's object."""
    code = isinstance(crs, str) and re.fullmatch(r"\s*(?:epsg[: ]*)?([0-9]{4,6})\s*", crs, re.IGNORECASE)
    try:
        return pyproj.CRS.from_user_input(int(code[1]) if code else crs)
    except pyproj.exceptions.CRSError:
        raise InputError(f"{str(crs)[:60]!r} is not a known CRS. Give it as EPSG:2154, WKT or a PROJ string.") from None


def raster_crs(crs: Any) -> CRS:
    """``parse_crs`` for rasterio. A code is looked up again in its own database, so that it equals a file's."""
    parsed = parse_crs(crs)
    code = parsed.to_epsg(min_confidence=100)
    return CRS.from_epsg(code) if code else CRS.from_wkt(parsed.to_wkt())

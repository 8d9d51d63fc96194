import pyproj
import pytest
from rasterio.crs import CRS

from sits_clean import InputError
from sits_clean.formats.crs import parse_crs, raster_crs


@pytest.mark.parametrize(
    "given", ["EPSG:32631", "epsg 32631", " 32631", 32631, "WGS 84 / UTM zone 31N", CRS.from_epsg(32631)]
)
def test_rasters_and_parcels_take_the_same_spellings(given):
    assert parse_crs(given) == pyproj.CRS(32631)
    assert raster_crs(given) == CRS.from_epsg(32631)


def test_a_path_is_not_opened_as_a_definition(tmp_path):
    (tmp_path / "zone.prj").write_text(CRS.from_epsg(32631).to_wkt())
    with pytest.raises(InputError, match="not a known CRS"):
        raster_crs(str(tmp_path / "zone.prj"))

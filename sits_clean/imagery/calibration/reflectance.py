"""The scale and offset of spectral bands. A scale cancels in NDVI; an offset does not."""

from datetime import date

import numpy as np

from sits_clean.features.scaling import fill_values, is_physical, ordinary
from sits_clean.imagery.calibration.evidence import Evidence, clear_values
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.images import Band, Image
from sits_clean.settings.imagery import ImagerySettings

BASELINE_4 = date(2022, 1, 25)  # since then, ESA's Sentinel-2 files hold reflectance + 0.1
_SAY_OFFSET = (
    "Give `offset=0` if there is none; `scale=0.0001` and `offset=-0.1` for Sentinel-2 from processing baseline "
    "04.00; `scale=0.0000275` and `offset=-0.2` for Landsat Collection 2 Level 2; `scale=0.00002` and "
    "`offset=-0.1` for Landsat 8 and 9 Level 1."
)
Values = dict[Band, np.ndarray]


def from_tags(band: Band) -> bool:
    """Use the file's scale tag, if it has one. MODIS vegetation indices tag the divisor."""
    scale, offset = band.layer.scale, band.layer.offset
    if tagged := (scale, offset) != (1, 0) and 0 < scale < np.inf:
        band.calibrate(1 / scale if scale >= 100 else scale, offset, "file tag")
    return tagged


def settle_reflectance(evidence: Evidence, settings: ImagerySettings, diagnostics: Diagnostics) -> None:
    """Red, near-infrared and extra bands."""
    values: Values = {}
    for image, stored in evidence.items():
        computed = len(image.bands) == 2
        for band in image.bands * computed + image.extras:
            seen = clear_values(image, band, stored)
            band.add_missing(*np.intersect1d(fill_values(seen), seen), *(() if image.product else (32767, 65535)))
            values[band] = seen = np.where(np.isin(seen, band.missing), np.nan, seen)
            if is_physical(seen):
                band.calibrate(1, 0, "values")
            elif band.basis == "unknown" and from_tags(band) and (band.scale, band.offset) == (1e-4, 0):
                band.basis = "unknown"  # many programs tag Sentinel-2's scale and forget its offset
            if computed and settings.offset and settings.scale is None and (band.scale, band.basis) == (1, "unknown"):
                diagnostics.problem("The offset is in reflectance, so it needs `scale` too: stored × scale + offset.")
            if computed:
                band.scale = settings.scale or band.scale
            if computed and settings.offset is not None:
                band.calibrate(band.scale, settings.offset, "given")
    pairs = [image for image in evidence if len(image.bands) == 2]
    _infer_offset([image for image in pairs if image.bands[0].basis == "unknown"], values, diagnostics)
    # Sentinel-2 that was divided by 10,000 looks like reflectance, with its offset still in it.
    divided = [image for image in pairs if _is_recent(image) and is_physical(values[image.bands[0]])]
    shown = {_shown_offset(*(values[band] * 10_000 for band in image.bands)) for image in divided}
    if shown - {None} == {-1000} and settings.offset is None:
        diagnostics.problem(
            "{}: red stays above 0.1 even under dense vegetation, as in Sentinel-2 with its offset. Give "
            "`offset=-0.1`, or `offset=0` if there is none.",
            *(image.layer for image in divided),
        )
    for red in (image.bands[0] for image in pairs):
        seen = values[red][values[red] > 0]
        if red.offset < 0 and seen.size >= 20 and np.mean(seen * red.scale + red.offset < -0.03) > 0.25:
            diagnostics.problem(
                f"{{}}: an offset of {red.offset:g} ({red.basis}) makes much of the red band negative, so it has "
                "probably been applied already. Give `offset=0`, or the true `scale` and `offset`.",
                red.layer,
            )
    # A scale cancels in NDVI only if both bands have it, and never in a band that is a feature itself.
    for bands in [*(image.bands for image in pairs), *zip(*(image.extras for image in evidence), strict=True)]:
        tops = {band: np.quantile(abs(x), 0.9) * band.scale for band in bands if (x := ordinary(values[band])).size}
        if tops and max(tops.values()) > 200 * min(tops.values()):
            diagnostics.problem(
                "{}: not at the same scale. Store them alike, or tag each with its scale.",
                *(extreme(tops, key=tops.__getitem__).layer for extreme in (min, max)),
            )


def _is_recent(image: Image) -> bool:
    return isinstance(image.when, date) and image.when >= BASELINE_4


def _shown_offset(red: np.ndarray, nir: np.ndarray) -> float | None:
    """The offset, in stored values, that one date shows, if any.

    Dark pixels prove that there is none. A dense canopy absorbs red, so one without dark pixels shows that
    1000 was added. A dry date has neither.
    """
    count = (red > 0).sum()
    if ((red > 0) & (red < 850)).sum() >= max(0.01 * count, 1):
        return 0.0
    return -1000.0 if ((red >= 1000) & (red < 1600) & (nir - red > 2500)).sum() >= max(0.05 * count, 1) else None


def _infer_offset(images: list[Image], values: Values, diagnostics: Diagnostics) -> None:
    """One offset for the dates before Sentinel-2's baseline 04.00 and one for those since, or a question."""
    shown = {image: _shown_offset(*(values[band] for band in image.bands)) for image in images}
    recent = [image for image in images if _is_recent(image)]
    earlier = [image for image in images if not _is_recent(image)]
    for period in filter(None, (recent, earlier)):
        offsets = {offset for image in period if (offset := shown[image]) is not None}
        # Haze lifts red too, on a date here and there. Providers mixed the two kinds just after the change.
        lifted = [image for image in period if shown[image]]
        in_transition = period is recent and any(str(image.when) < "2022-04" for image in lifted)
        if 0 in offsets and len(lifted) < len(period) / 4 and not in_transition:
            offsets = {0.0}
        sentinel2 = all(image.product.startswith("Sentinel-2") for image in period)
        if not offsets and period is recent and sentinel2 and period[0].layer.source.driver == "JP2OpenJPEG":
            offsets = {-1000.0}  # ESA's own files
        elif not offsets and (0 in map(shown.get, recent) or not any((values[i.bands[0]] > 0).any() for i in period)):
            offsets = {0.0}
        if offsets == {0.0} or (sentinel2 and len(offsets) == 1):
            (offset,) = offsets
            for band in (band for image in period for band in image.bands + image.extras):
                band.calibrate(band.scale, offset * band.scale, "values")
            diagnostics.note(
                f"The darkest red values show an offset of {offset / 10_000:g}: {{}}.", *(i.when for i in period)
            )
        elif len(offsets) > 1:
            diagnostics.problem(
                "{}: red is never dark, unlike on other dates. If that is haze, give `offset=0`. If these dates have "
                "an offset, tag their files with it (gdal_edit -scale 0.0001 -offset -0.1), or leave them out.",
                *(image.layer for image in lifted),
            )
        else:
            diagnostics.problem(
                "{}: the offset cannot be known. No metadata states it, and red is never dark, as on dry or hazy "
                f"ground or with an offset. {_SAY_OFFSET}",
                *(image.layer for image in period),
            )

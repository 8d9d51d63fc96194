"""The one rule for scales and fill values, for files and for cubes made elsewhere.

The order of trust is the user, the product's metadata and specification, the file's tags, the values.
"""

from collections import defaultdict

import numpy as np

from sits_clean.features.scaling import index_fill, index_scale, is_physical, ordinary
from sits_clean.imagery.calibration.evidence import DECODED, Evidence, clear_values, gather, no_evidence
from sits_clean.imagery.calibration.masks import check_polarity, settle_rules
from sits_clean.imagery.calibration.reflectance import from_tags, settle_reflectance
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import Band, Image
from sits_clean.settings.imagery import ImagerySettings

_SAY_SCALE = "Give `scale` and `offset` (NDVI = stored × scale + offset)"


def calibrate(
    images: list[Image], grid: Grid | None, settings: ImagerySettings, diagnostics: Diagnostics, unread: list[Image]
) -> Evidence:
    """Give every mask its rule, and every band its scale, offset and missing values. ``unread`` ones are trusted."""
    evidence = gather([image for image in images if image not in unread], grid, diagnostics)
    evidence |= {image: no_evidence(image) for image in unread}
    settle_rules(evidence, diagnostics)
    for band in (band for image in images for band in image.bands + image.extras):
        band.add_missing(band.layer.nodata, settings.nodata, *band.layer.flags)
    _settle_index({image: evidence[image] for image in evidence if len(image.bands) == 1}, grid, settings, diagnostics)
    settle_reflectance(evidence, settings, diagnostics)
    check_polarity(evidence, diagnostics)
    return evidence


def _settle_index(evidence: Evidence, grid: Grid | None, settings: ImagerySettings, diagnostics: Diagnostics) -> None:
    """Bands of a ready-made index. Those of one data type that state no scale are read alike."""
    if evidence and settings.offset and settings.scale is None:
        diagnostics.problem(f"An offset for ready-made NDVI needs its scale too. {_SAY_SCALE}.")
    values = _index_values(evidence)
    unstated: dict[str, list[Image]] = defaultdict(list)
    for image, (band, stored) in zip(evidence, values.items(), strict=True):
        if settings.scale is not None:
            band.calibrate(settings.scale, settings.offset or 0, "given")
        elif is_physical(stored):
            band.calibrate(1, 0, "values")
        elif band.basis == "unknown" and not from_tags(band):
            unstated[band.layer.dtype].append(image)
        if band.basis in ("given", "file tag", "metadata") and (real := np.unique(ordinary(stored))).size:
            typical = np.median(np.abs(real * band.scale + band.offset))
            if typical > 1.05 or (is_physical(real) and band.scale <= 0.01):
                diagnostics.problem(
                    f"{{}}: scale {band.scale:g} and offset {band.offset:g} ({band.basis}) do not turn the stored "
                    "values into NDVI. The scale multiplies: 0.0001 for NDVI × 10,000. Correct or remove it.",
                    band.layer,
                )
    for images in unstated.values():
        series = {image.bands[0]: values[image.bands[0]] for image in images}
        if index_scale(np.concatenate(list(series.values()))) != 1e-4:
            # The smaller scales rest on the absence of large values, so more of the scene must be seen.
            series = _index_values(gather(images, grid, diagnostics, 20 * DECODED)) or series
        _infer_scale(series, diagnostics)
    # A series with a nodata tag, or with NaN in it, has shown what its fill is.
    untagged = [image for image in evidence if image.layer.nodata is None and not image.bands[0].offset]
    stored_values = [evidence[image].stored(image.layer)[0] for image in untagged]
    if settings.nodata is None and not any(np.isnan(stored).any() for stored in stored_values):
        for fill in index_fill([values[image.bands[0]] for image in untagged]):
            diagnostics.note(f"The value {fill:g} is fill, although no tag says so; `nodata` overrides this.")
            for image in untagged:
                image.bands[0].add_missing(fill)


def _index_values(evidence: Evidence) -> dict[Band, np.ndarray]:
    """The clear values of each date; or all, if those seen are cloud, since the date may be clear elsewhere."""
    values = {}
    for image, stored in evidence.items():
        clear = clear_values(image, image.bands[0], stored)
        values[image.bands[0]] = clear if ordinary(clear).size else clear_values(image, image.bands[0], stored, False)
    return values


def _infer_scale(series: dict[Band, np.ndarray], diagnostics: Diagnostics) -> None:
    seen = {band: np.abs(real.astype(float)) for band, stored in series.items() if (real := ordinary(stored)).size}
    scale = index_scale(np.concatenate(list(series.values()))) if seen else 1.0
    usual = {band: np.quantile(np.unique(magnitudes), 0.9) for band, magnitudes in seen.items()}
    if scale is None or max(usual.values(), default=0) > 10_000:
        band = max(usual, key=usual.__getitem__)
        diagnostics.problem(
            f"{{}}: values up to about {usual[band]:.4g} do not show how NDVI is stored. {_SAY_SCALE}: "
            "`scale=0.0001` for NDVI × 10,000, or `scale=0.01` and `offset=-1` for bytes from 0 to 200. "
            "If this is reflectance, give `red` and `nir`.",
            band.layer,
        )
        return
    for band in series:
        band.calibrate(scale, 0, "values")
    if scale != 1:
        diagnostics.note(f"The values show that NDVI is stored × {1 / scale:,.0f}.")
    # NDVI × 100 looks like unmasked cloud at × 10,000. But cloud comes in all shades, not only within ±100.
    small = [band for band, found in seen.items() if np.median(found) > 15 and found.max() <= 100]
    if scale < 0.005 and len(small) > sum(100 < found.max() < 500 for found in seen.values()):
        diagnostics.problem(
            f"{{}}: values stay within ±100, while other dates are NDVI × {1 / scale:g}. Store all at "
            f"one scale or tag each with its own; if they are at one, give `scale={scale:g}`.",
            *(band.layer for band in small),
        )

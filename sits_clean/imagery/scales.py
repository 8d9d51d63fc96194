"""From stored to physical values: each band's scale, offset and missing values, and how they are known.

The order of trust is the user, the product's metadata and specification, the file's tags, the values.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from sits_clean.features.scaling import Evidence, infer_scale, untagged_fill, weigh
from sits_clean.imagery.findings import Findings
from sits_clean.imagery.images import Band, Image
from sits_clean.imagery.probe import Sample, clear_pixels
from sits_clean.imagery.reflectance import check_reflectance, from_tags, settle_reflectance, settle_sentinel2
from sits_clean.settings.imagery import ImagerySettings

_SAY_SCALE = "Give `scale` and `offset` (NDVI = stored × scale + offset)"


def settle_scales(samples: dict[Image, Sample], settings: ImagerySettings, findings: Findings) -> list[Path]:
    """Give every band its scale, offset and missing values. Returns the metadata files read."""
    values: dict[Band, np.ndarray] = {}
    for image, sample in samples.items():
        clear = clear_pixels(image, sample)
        for band in image.bands + image.extras:
            band.add_missing(band.layer.nodata, settings.nodata)
            stored = sample[band.layer]
            values[band] = np.where(clear & ~np.isin(stored, band.missing), stored, np.nan)
    evidence = {band: weigh(stored) for band, stored in values.items()}
    ready_made = [image for image in samples if len(image.bands) == 1]
    for image in ready_made:
        # A date that is all cloud in the sample may be clear elsewhere.
        band = image.bands[0]
        if evidence[band] is None and (hidden := weigh(samples[image][band.layer])):
            evidence[band] = replace(hidden, top=min(hidden.top, 10_000), typical=0)
    _settle_ndvi(ready_made, evidence, settings, findings)
    # A file that has a nodata tag, or NaN in it, has shown what its fill is.
    whole = [image.bands[0] for image in ready_made if not np.isnan(samples[image][image.layer]).any()]
    untagged = [band for band in whole if not (band.missing or band.offset)]
    for fill in untagged_fill([values[band] for band in untagged]):
        findings.note(f"The value {fill:g} is fill, although no tag says so; `nodata` overrides this.")
        for band in untagged:
            band.add_missing(fill)
    metadata = [settle_reflectance(image, evidence, settings, findings) for image in samples]
    settle_sentinel2([image for image in samples if len(image.bands) == 2], values, findings)
    check_reflectance(list(samples), values, evidence, findings)
    return [path for path in metadata if path]


def _settle_ndvi(
    images: list[Image],
    evidence: dict[Band, Evidence | None],
    settings: ImagerySettings,
    findings: Findings,
) -> None:
    open_bands: dict[str, list[Band]] = defaultdict(list)
    for image in images:
        band = image.bands[0]
        seen = evidence[band]
        official = image.scene and band.layer.dtype == "int16"
        if image.scene:
            band.add_missing(*(fill for fill in image.scene.product.fill if fill not in (0, -1000)))
        if settings.scale is not None:
            band.calibrate(settings.scale, settings.offset or 0, "given")
        elif official:
            band.calibrate(1e-4, 0, "product")
        elif seen and seen.physical:
            band.calibrate(1, 0, "inferred")
        elif not from_tags(band, seen):
            open_bands[band.layer.dtype].append(band)
    for bands in open_bands.values():
        _infer_series(bands, evidence, findings)
    bands = [image.bands[0] for image in images]
    if settings.offset and settings.scale is None and bands:
        findings.problem(f"An offset for ready-made NDVI needs its scale too. {_SAY_SCALE}.")
    _check_ndvi(bands, evidence, findings)
    for band in bands:
        if band.basis == "assumed":
            band.add_missing(255)
            findings.note(
                "NDVI is stored as bytes, whose scale cannot be known: 0 to 255 is assumed to span -1 to 1. "
                "The classes do not depend on this, but the NDVI values do; `scale` and `offset` set it."
            )
        elif band.basis == "inferred":
            findings.note(f"NDVI scale inferred from the values: stored × {band.scale:g}.")


def _infer_series(bands: list[Band], evidence: dict[Band, Evidence | None], findings: Findings) -> None:
    """One scale for the bands of one data type, unless one of them speaks for another."""
    seen = {band: found for band in bands if (found := evidence[band])}
    inferred = infer_scale(list(seen.values())) if seen else (1.0, 0.0, "no values")
    if inferred is None:
        band = max(seen, key=lambda band: seen[band].top)
        findings.problem(
            f"{{}}: values around {seen[band].top:g} are not NDVI at any usual scale. {_SAY_SCALE}, "
            "or `red` and `nir` if this is reflectance.",
            band.layer,
        )
        return
    for band in bands:
        band.calibrate(*inferred)
    # NDVI × 100 looks like unmasked cloud at × 10,000. But cloud comes in all shades, not only within ±100.
    small = [band for band, found in seen.items() if found.typical > 15 and found.largest <= 100]
    if inferred[0] < 0.005 and len(small) > sum(100 < found.largest < 500 for found in seen.values()):
        findings.problem(
            f"{{}}: values stay within ±100, while other dates are NDVI × {1 / inferred[0]:g}. Store all at "
            f"one scale or tag each with its own; if they are at one, give `scale={inferred[0]:g}`.",
            *(band.layer for band in small),
        )


def _check_ndvi(bands: list[Band], evidence: dict[Band, Evidence | None], findings: Findings) -> None:
    for band in bands:
        seen = evidence[band]
        if band.basis == "assumed" and any(other.basis not in ("assumed", "no values") for other in bands):
            findings.problem(
                "{}: NDVI stored as bytes, at a scale that cannot be known, among dates stored otherwise. "
                "Tag these files with their scale and offset (gdal_edit -scale -offset).",
                band.layer,
            )
        elif seen and seen.typical and band.basis in ("given", "file tag"):
            impossible = abs(seen.typical * band.scale + band.offset) > 1.05
            if impossible or (seen.physical and band.scale <= 0.01):
                findings.problem(
                    f"{{}}: scale {band.scale:g} and offset {band.offset:g} ({band.basis}) do not turn the "
                    "stored values into NDVI. The scale multiplies: 0.0001 for NDVI × 10,000. Correct or "
                    "remove it.",
                    band.layer,
                )

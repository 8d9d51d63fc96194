"""The scale and offset of spectral bands. A scale cancels in NDVI; an offset does not."""

import re
from datetime import date
from pathlib import Path

import numpy as np

from sits_clean.features.scaling import Evidence
from sits_clean.imagery.files import read_metadata
from sits_clean.imagery.findings import Findings
from sits_clean.imagery.images import Band, Image
from sits_clean.imagery.products import Scene
from sits_clean.settings.imagery import ImagerySettings

BASELINE_4 = date(2022, 1, 25)  # since then, ESA's Sentinel-2 files hold reflectance + 0.1


def settle_reflectance(
    image: Image, evidence: dict[Band, Evidence | None], settings: ImagerySettings, findings: Findings
) -> Path | None:
    """Red, near-infrared and extra bands. A Sentinel-2 offset that nothing states is left NaN."""
    computed = len(image.bands) == 2
    scene = image.scene
    scale, offset, basis, metadata = _from_product(image, scene) if scene else (1.0, 0.0, "assumed", None)
    for band in image.bands * computed + image.extras:
        seen = evidence[band]
        band.add_missing(*(scene.product.fill if scene else (-9999, 32767, 65535)))
        if scene and seen and seen.physical:
            band.calibrate(1, 0, "inferred")
        elif (scene and offset == offset) or not from_tags(band, seen) or (scene and not band.offset):
            band.calibrate(scale, offset, basis)
        if computed and (settings.scale, settings.offset) != (None, None):
            if settings.offset and settings.scale is None and band.basis == "assumed" and not (seen and seen.physical):
                findings.problem("The offset is in reflectance, so it needs `scale` too: stored × scale + offset.")
            known = "given" if settings.offset is not None else band.basis
            band.calibrate(
                settings.scale or band.scale,
                band.offset if settings.offset is None else settings.offset,
                known,
            )
    if computed and not scene and image.bands[0].basis == "assumed":
        findings.note("Red and near infrared are assumed to have no offset; if they have, give `scale` and `offset`.")
    return metadata


def _from_product(image: Image, scene: Scene) -> tuple[float, float, str, Path | None]:
    product = scene.product
    found = product.metadata and read_metadata(image.layer.source.file, product.metadata.format(scene=scene.name))
    path, text = found or (None, "")
    numbers = dict(re.findall(r"<(\w+)(?: [^<>]{0,80})?>\s*(-?\d{1,9}(?:\.\d{1,9})?)\s*</", text))
    started = re.search(r"<PRODUCT_START_TIME>\s*([-\d]{10})", text)
    if started and started[1] != scene.day.isoformat():
        path, numbers = None, {}
    divisor = float(numbers.get("REFLECTANCE_QUANTIFICATION_VALUE") or numbers.get("BOA_QUANTIFICATION_VALUE") or 0)
    scale = 1 / divisor if divisor > 0 else product.scale or 1e-4
    if product.offset is not None:
        return (
            scale,
            product.offset,
            "metadata" if divisor > 0 else "product" if product.scale else "assumed",
            path,
        )
    if "BOA_ADD_OFFSET" in numbers:
        return scale, float(numbers["BOA_ADD_OFFSET"]) * scale, "metadata", path
    if baseline := numbers.get("PROCESSING_BASELINE", "").replace(".", "") or scene.baseline:
        return scale, -0.1 if int(baseline) >= 400 else 0.0, "processing baseline", path
    return scale, np.nan, "unknown", path


def settle_sentinel2(images: list[Image], values: dict[Band, np.ndarray], findings: Findings) -> None:
    """Infer the offset of Sentinel-2 bands that came without their baseline.

    With the offset, no stored value is much below 1000; without it, green vegetation and water are. Scenes
    that show neither follow the others of their period.
    """
    shown: dict[Image, float | None] = {}
    for image in images:
        if np.isnan(image.bands[0].offset):
            red, nir = (values[band] for band in image.bands)
            least = max(0.01 * (red > 0).sum(), 1)
            dark, green = ((red > 0) & (red < 850)).sum(), ((red < 1600) & (nir > 2.5 * red)).sum()
            shown[image] = 0.0 if dark >= least else -0.1 if green >= least else None
    for image, offset in shown.items():
        recent = image.scene is not None and image.scene.day >= BASELINE_4
        others = {found for other, found in shown.items() if other.scene and (other.scene.day >= BASELINE_4) == recent}
        others.discard(None)
        if offset is None and recent and image.layer.source.driver == "JP2OpenJPEG":
            offset = -0.1
        elif offset is None and len(others) == 1:
            offset = others.pop()
        elif offset is None and np.isfinite(values[image.bands[0]]).any():
            findings.problem(
                "{}: the Sentinel-2 offset cannot be known without the product's folder name or "
                "MTD_MSIL2A.xml. Restore them, or give `offset`: -0.1 from processing baseline 04.00, "
                "otherwise 0.",
                image.layer,
            )
            continue
        for band in image.bands + image.extras:
            band.calibrate(band.scale, offset or 0, "inferred")
        findings.note(
            f"Sentinel-2 offset {offset or 0:g} inferred from the values, for lack of metadata: {{}}.",
            image.when,
        )


def check_reflectance(
    images: list[Image],
    values: dict[Band, np.ndarray],
    evidence: dict[Band, Evidence | None],
    findings: Findings,
) -> None:
    """Refuse scales and offsets that the values contradict."""
    lifted = []
    for image in images:
        red = image.bands[0]
        if len(image.bands) == 2 and red.offset < 0:
            stored = values[red][values[red] > 0]
            if stored.size >= 20 and np.mean(stored * red.scale + red.offset < -0.03) > 0.25:
                findings.problem(
                    f"{{}}: an offset of {red.offset:g} ({red.basis}) makes much of the red band negative, "
                    "so it has probably been applied already. Give `offset=0`, or the true `scale` and "
                    "`offset`.",
                    red.layer,
                )
        elif len(image.bands) == 2 and red.basis == "assumed" and red.layer.dtype == "uint16":
            stored = values[red][values[red] > 0]
            # Landsat stores zero reflectance as 5000 or 7273. At any usual scale, this is snow or cloud.
            lifted.append(red.layer if stored.size and np.quantile(stored, 0.02) > 5000 else None)
    if lifted and all(lifted):
        findings.problem(
            "{}: red is never below 5000, so the values seem to have an offset. Give `scale` and `offset` "
            "(Landsat Collection 2: 0.0000275 and -0.2), or `offset=0`.",
            *lifted,
        )
    # A scale cancels in NDVI only if both bands have it, and never in a band that is a feature itself.
    pairs = [image.bands for image in images if len(image.bands) == 2]
    for bands in [*pairs, *zip(*(image.extras for image in images), strict=True)]:
        tops = {band: abs(seen.top * band.scale) for band in bands if (seen := evidence[band])}
        if tops and max(tops.values()) > 200 * min(tops.values()):
            findings.problem(
                "{}: not at the same scale. Store them alike, or tag each with its scale.",
                *(extreme(tops, key=tops.__getitem__).layer for extreme in (min, max)),
            )


def from_tags(band: Band, evidence: Evidence | None) -> bool:
    """Use the file's scale tag, unless the values have been scaled since it was written."""
    scale, offset = band.layer.scale, band.layer.offset
    if (scale, offset) == (1, 0) or not 0 < scale < np.inf or (evidence and evidence.physical):
        return False
    # MODIS vegetation indices tag the divisor.
    band.calibrate(1 / scale if scale >= 100 else scale, offset, "file tag")
    return True

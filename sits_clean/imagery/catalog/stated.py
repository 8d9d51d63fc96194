"""Applying what STAC items state about their assets. It goes before a product's table and a file's tags."""

from dataclasses import replace

from sits_clean.imagery.images import Band, File, Image, Layer


def as_asset(layers: list[Layer], file: File) -> list[Layer]:
    """The layers of a file, with the band names and nodata value that its item states and it lacks."""
    if file.asset is None:
        return layers
    named = []
    for layer in layers:
        layer.source.file, stated = file, file.asset.stated(layer.band)
        # The item names an asset of one band, whatever description its file has inherited.
        description = "" if layer.source.count == 1 else stated.name or layer.description
        nodata = stated.nodata if layer.nodata is None else layer.nodata
        named.append(replace(layer, description=description, nodata=nodata))
    return named


def apply_stated(images: list[Image]) -> None:
    for band in (band for image in images for band in image.bands + image.extras):
        _apply(band)


def _apply(band: Band) -> None:
    if (asset := band.layer.source.file.asset) is None:
        return
    stated = asset.stated(band.layer.band)
    band.add_missing(stated.nodata)
    # Tools write a scale of 1 for a file that has no tag.
    scale = stated.scale if stated.scale and stated.scale != 1 else None
    if stated.doubtful:
        band.calibrate(scale or band.scale, 0, "unknown")
    elif stated.offset is not None and (scale or (stated.scale is None and asset.scene)):
        band.calibrate(scale or band.scale, stated.offset, "metadata")
    elif scale and asset.scene and asset.scene.product.offset is None:  # its offset goes by the baseline
        band.scale = scale
    elif scale:
        band.calibrate(scale, band.offset, "metadata")

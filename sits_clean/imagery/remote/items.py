"""STAC items as files, with what the items state about them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pystac
import shapely

from sits_clean.errors import InputError
from sits_clean.imagery.catalog.products import COMMON_NAMES, SENTINEL2_LEVEL_1, SENTINEL2_LEVEL_2, Scene, recognise
from sits_clean.imagery.grid import Box
from sits_clean.imagery.images import Asset, File, Stated
from sits_clean.imagery.remote.links import Link, followed, is_web
from sits_clean.settings.locations import is_remote, public

_PREVIEWS = {"thumbnail", "overview", "visual", "browse", "rendered_preview", "preview"}
_VAGUE_KEYS = ("asset", "data", "image")
_TILE = ("grid:code", "s2:mgrs_tile", "landsat:wrs_path", "landsat:wrs_row", "proj:epsg", "proj:code")
_BASELINE = ("s2:processing_baseline", "processing:version")
_PROCESSED = ("s2:generation_time", "processing:datetime")
_OFFSET_APPLIED = ("earthsearch:boa_offset_applied", "sentinel:boa_offset_applied")
_KEPT = (*_TILE, *_BASELINE, *_PROCESSED, *_OFFSET_APPLIED, "eo:cloud_cover", "platform", "created", "updated")
_OF_BANDS = ("name", "common_name", "scale", "offset", "nodata")


@dataclass(frozen=True, eq=False)
class Item:
    """An acquisition. ``assets`` holds the location and the bands of each raster; ``origin`` is where it was read."""

    id: str
    collection: str | None
    moment: datetime
    geometry: dict[str, Any] | None
    properties: dict[str, Any]
    assets: dict[str, tuple[str, list[dict[str, Any]]]] = field(repr=False)
    origin: str = field(repr=False)

    @classmethod
    def read(cls, feature: dict[str, Any], base: str, origin: str) -> "Item":
        """An item of the document at ``base``. Its own link, if it has one, goes before ``origin``."""
        item = pystac.Item.from_dict(feature | {"links": []}, migrate=False, preserve_dict=False)
        moment = item.datetime or item.common_metadata.start_datetime
        if moment is None:
            raise InputError(f"{public(base)}: the item {item.id} has no date. Give it a datetime.")
        for link in feature.get("links") or []:
            if link.get("rel") == "self" and (is_web(link["href"]) or not is_remote(link["href"])):
                base, origin = base if origin else followed(base, link["href"]), followed(base, link["href"])
        # In a saved selection of items, relative links still lead from where each item lies.
        if not is_remote(base) and not any(Path(followed(base, one.href)).exists() for one in item.assets.values()):
            base = origin if origin and not is_remote(origin) else base
        assets = {
            key: (followed(base, asset.href), _bands(item.properties, asset.extra_fields))
            for key, asset in item.assets.items()
            # Earth Search lists ESA's original of each band beside its own copy.
            if _is_raster(key, asset) and not (key.endswith("-jp2") and key[:-4] in item.assets)
        }
        properties = {key: item.properties[key] for key in _KEPT if item.properties.get(key) is not None}
        properties |= {"eo:cloud_cover": float(properties.get("eo:cloud_cover", 0))}
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return cls(str(item.id), item.collection_id, moment, item.geometry, properties, assets, origin or base)

    @property
    def day(self) -> date:
        return self.moment.date()

    @property
    def cloud_cover(self) -> float:
        return self.properties["eo:cloud_cover"]

    @cached_property
    def footprint(self) -> shapely.Geometry | None:
        try:
            return shapely.make_valid(shapely.geometry.shape(self.geometry)) if self.geometry else None
        except (shapely.errors.ShapelyError, ValueError, LookupError, TypeError, AttributeError):
            return None  # the files' own grids still say where they lie

    def meets(self, box: Box) -> bool:
        west, south, east, north = box
        spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
        boxes = [shapely.box(left, south, right, north) for left, right in spans]
        return self.footprint is None or bool(shapely.intersects(self.footprint, boxes).any())

    def _first(self, keys: tuple[str, ...]) -> Any:
        return next((self.properties[key] for key in keys if key in self.properties), None)

    @cached_property
    def scene(self) -> Scene | None:
        """The product, going by the names of the files or else by that of the item."""
        names = [*(Path(public(href)).as_posix() for href, _ in self.assets.values()), f"{self.id}_B4"]
        scene = next(filter(None, map(recognise, names)), None)
        if scene is None and re.search(r"^S2.*L1C|sentinel.2.l1c", f"{self.id} {self.collection}"):
            scene = Scene(SENTINEL2_LEVEL_1, self.day, self.id, None)
        if scene is None and {*self.properties} & {"s2:processing_baseline", *_OFFSET_APPLIED}:
            scene = Scene(SENTINEL2_LEVEL_2, self.day, self.id, None)
        if scene is None:
            return None
        stated = re.fullmatch(r"(\d\d?)\.(\d\d)", str(self._first(_BASELINE)))
        return replace(scene, day=self.day, name=self.id, baseline=stated[1] + stated[2] if stated else scene.baseline)

    def files(self) -> list[File]:
        if not self.assets:
            raise InputError(f"The item {self.id} has no GeoTIFF or JPEG 2000 asset. Check `collection`.")
        files = []
        for key, (href, bands) in self.assets.items():
            stated = tuple(self._stated(band) for band in bands)
            asset = Asset(self.id, key, self._name(key, href, stated), self.day, self.scene, stated)
            revision = str(self._first(("updated", "created")) or self.moment)
            link = Link(href, self.origin, self.id, key, revision) if is_remote(href) else None
            files.append(File(Path() if link else Path(href), link=link, asset=asset))
        return files

    def _name(self, key: str, href: str, bands: tuple[Stated, ...]) -> str:
        """What the asset holds, in the words that a file of its product would have."""
        path = Path(public(href))
        if self.scene and recognise(path.as_posix()):
            return path.stem
        common = bands[0].name if len(bands) == 1 and bands[0].name else key
        if not self.scene:
            if key.lower() in _VAGUE_KEYS and common in ("b1", *_VAGUE_KEYS):
                return path.stem
            return key if common.lower() in key.lower() else f"{key}_{common}"
        words = self.scene.product.bands
        if re.fullmatch(r"(sr_)?b\d\d?a?(_\d\dm)?", key, re.IGNORECASE):
            return key
        common = key if key in words else COMMON_NAMES.get(common, common)
        return words.get("nir" if common == "nir08" and common not in words else common, key).split("|")[0]

    def _stated(self, band: dict[str, Any]) -> Stated:
        scale, offset, nodata = (None if band.get(key) is None else float(band[key]) for key in _OF_BANDS[2:])
        stated = Stated(str(band.get("common_name") or band.get("name") or ""), scale, offset, nodata)
        applied = self._first(_OFFSET_APPLIED)
        baseline = int(self.scene.baseline) if self.scene and self.scene.baseline else None
        # In Earth Search's older collection, the bands state an offset that has already been subtracted. Many items
        # that deny it have had it subtracted too, so only the pixels can tell.
        if applied or (applied is not None and baseline is not None and baseline < 400):
            return replace(stated, offset=0.0)
        return stated if applied is None else replace(stated, offset=None, doubtful=True)

    def record(self, keys: set[str]) -> dict[str, Any]:
        """The item with these assets, and with only what is needed to read them again. That leaves out every token."""
        assets = {
            key: {"href": public(href), "roles": ["data"]}
            | ({"bands": [_as_stac(band) for band in bands]} if any(bands) else {})
            for key, (href, bands) in self.assets.items()
            if key in keys
        }
        return {
            "type": "Feature",
            "stac_version": "1.1.0",
            "id": self.id,
            **({"collection": self.collection} if self.collection else {}),
            "geometry": self.geometry if self.footprint else None,
            **({"bbox": list(self.footprint.bounds)} if self.footprint else {}),
            "properties": {"datetime": self.moment.isoformat(), **self.properties},
            "links": [{"rel": "self", "href": public(self.origin)}] if is_web(self.origin) else [],
            "assets": assets,
        }


def _is_raster(key: str, asset: pystac.Asset) -> bool:
    roles = set(asset.roles or ())
    if key.lower() in _PREVIEWS or (roles & _PREVIEWS and "data" not in roles):
        return False
    suffix = Path(public(asset.href).partition("?")[0]).suffix.lower()
    named = suffix in (".tif", ".tiff", ".jp2", ".vrt", ".nc") or (not asset.media_type and roles == {"data"})
    return named or re.search("tiff|jp2", asset.media_type or "") is not None


def _bands(properties: dict[str, Any], asset: dict[str, Any]) -> list[dict[str, Any]]:
    """What is stated of each band. STAC 1.0 has a list for each extension; 1.1 has one, and defaults above it."""
    lists = [asset.get(name) or [] for name in ("eo:bands", "raster:bands", "bands")]
    bands = []
    for index in range(max(*map(len, lists), 1)):
        levels = [properties, asset, *(entries[index] for entries in lists if index < len(entries))]
        merged = {re.sub("^(eo|raster):", "", key): value for level in levels for key, value in level.items()}
        band = {key: merged[key] for key in _OF_BANDS if merged.get(key) is not None}
        bands.append(band | {key: float(band[key]) for key in _OF_BANDS[2:] if key in band})
    return bands


def _as_stac(band: dict[str, Any]) -> dict[str, Any]:
    prefixes = {"common_name": "eo:", "scale": "raster:", "offset": "raster:"}
    # JSON has no number for NaN and infinity, so STAC spells them.
    spelt = {key: str(value) for key, value in band.items() if str(value) in ("nan", "inf", "-inf")}
    return {prefixes.get(key, "") + key: value for key, value in (band | spelt).items()}


def newest_copies(items: list[Item]) -> list[Item]:
    """The items less those that were processed again.

    Copies show one tile at one time. A tile may also come in two parts, which cover different ground.
    """

    def age(item: Item) -> tuple:
        stamps = (str(item._first(keys) or "") for keys in (_PROCESSED, ("created", "updated")))
        processed, created = stamps
        return int(item.scene.baseline or 0) if item.scene else 0, processed, item.id, created

    def same_ground(one: Item, other: Item) -> bool:
        if abs((one.moment - other.moment).total_seconds()) > 300:
            return False
        if not (one.footprint and other.footprint):
            return True
        return one.footprint.intersection(other.footprint).area >= 0.9 * one.footprint.area

    tiles: dict[tuple, list[Item]] = defaultdict(list)
    for item in sorted(items, key=age, reverse=True):
        named = re.search(r"[_.]T?(\d\d?[A-Z]{3}|\d{6})[_.]", item.id)
        tile = named[1] if named else item._first(_TILE[:2])
        group = tiles[(item.scene.product.name, tile, item.day) if item.scene and tile else (item.collection, item.id)]
        if not any(same_ground(item, newer) for newer in group):
            group.append(item)
    return sorted((item for group in tiles.values() for item in group), key=lambda item: (item.moment, item.id))

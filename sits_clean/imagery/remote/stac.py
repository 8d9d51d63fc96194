"""Finding STAC items in files, static catalogues and APIs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pystac

from sits_clean.errors import InputError, listed
from sits_clean.imagery.area import Area
from sits_clean.imagery.grid import Box
from sits_clean.imagery.remote.http import concurrently, fetch_json
from sits_clean.imagery.remote.items import Item, newest_copies
from sits_clean.imagery.remote.links import followed, is_web, read_document
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.locations import public

MAX_ITEMS = 10_000
MAX_DOCUMENTS = 20_000
PAGE = 100
Document = dict[str, Any]


def find_items(locations: list[str], settings: ImagerySettings, area: Area | None) -> tuple[list[Item], list[str]]:
    """The items that the settings select, and notes on those left out."""
    found: dict[tuple[str | None, str], Item] = {}
    box = area.in_degrees() if area and area.placed else None
    if box and not (-180 <= min(box[::2]) <= max(box[::2]) <= 180 and -90 <= box[1] <= box[3] <= 90):
        raise InputError("The area lies outside the globe. Check the CRS of the parcels or of `aoi`.")
    for count, item in enumerate(_walk(locations, settings, box, area is not None)):
        wanted = not settings.collection or item.collection in (*settings.collection, None)
        if wanted and settings.includes(item.day) and (box is None or item.meets(box)):
            found.setdefault((item.collection, item.id), item)
        if len(found) > MAX_ITEMS or count > 10 * MAX_ITEMS:
            raise _too_many(locations[0])
    items, notes = newest_copies(list(found.values())), []
    if older := [item.id for item in found.values() if item not in items]:
        notes.append(f"Skipped, as processed again since: {listed(older, 3)}.")
    if not items:
        where = f" in {','.join(f'{edge:.4f}' for edge in box)} (longitude and latitude)" if box else ""
        raise InputError(
            f"{listed(map(public, locations), 3)}: no item{where} matches. Check `collection`, `start`, `end`, "
            "and the place of the parcels or of `aoi`."
        )
    clear = [item for item in items if settings.max_cloud is None or item.cloud_cover <= settings.max_cloud]
    if not clear:
        least = min(item.cloud_cover for item in items)
        raise InputError(f"All {len(items)} items have at least {least:.3g}% of cloud. Raise `max_cloud`.")
    cloudy = f"; {len(items) - len(clear)} more are over `max_cloud`" * (len(clear) < len(items))
    return clear, [f"{len(clear)} STAC items are used{cloudy}.", *notes]


def _too_many(location: str) -> InputError:
    return InputError(
        f"{public(location)}: over the limit of {MAX_ITEMS:,} items, or {MAX_DOCUMENTS:,} files of a catalogue. Give "
        "a shorter period, a smaller `aoi`, or a part of the catalogue."
    )


@contextmanager
def _as_stac(location: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, pystac.STACError, pystac.STACTypeError):
        raise InputError(
            f"{public(location)}: is no valid STAC item, item collection, catalogue or API. If it holds the parcels, "
            "give it as `parcels`."
        ) from None


def _links(document: Document, *relations: str) -> list[Document]:
    return [link for link in document.get("links") or [] if link.get("rel") in relations]


def _walk(locations: list[str], settings: ImagerySettings, box: Box | None, has_area: bool) -> Iterator[Item]:
    """Every item that the documents hold or lead to. Each level of a catalogue is read at once."""
    level, seen = locations, set(locations)
    while level:
        below: list[str] = []
        for document, base in concurrently(read_document, level):
            with _as_stac(base):
                kind = document.get("type") or ("Catalog" if "stac_version" in document else None)
                if kind in ("Feature", "FeatureCollection"):
                    yield from (Item.read(feature, base, base) for feature in document.get("features", [document]))
                    links = _links(document, "next") if document.get("features") else []
                elif kind not in ("Catalog", "Collection"):
                    raise ValueError(kind)
                elif kind == "Collection" and settings.collection and document["id"] not in settings.collection:
                    links = _links(document, "child")
                elif is_web(base) and _links(document, "search", "items") and not _links(document, "item"):
                    yield from _search(document, base, settings, box, has_area)
                    links = []
                else:
                    links = _links(document, "child", "item")
                below += [followed(base, link["href"]) for link in links]
        level = [location for location in dict.fromkeys(below) if location not in seen]
        seen.update(level)
        if len(seen) > MAX_DOCUMENTS:
            raise _too_many(locations[0])


def _search(root: Document, base: str, settings: ImagerySettings, box: Box | None, has_area: bool) -> Iterator[Item]:
    """The items of an API, or of one of its collections, in the area and period."""
    from pystac_client import ItemSearch
    from pystac_client.stac_api_io import StacApiIO

    class Requests(StacApiIO):
        def request(self, href: str, method: Any = None, headers: Any = None, parameters: Any = None) -> str:
            sent = {"json" if method == "POST" else "params": parameters}
            return json.dumps(fetch_json(followed(base, href), method or "GET", headers=headers, **sent)[0])

    whole_api = root.get("type") != "Collection"
    if whole_api and not settings.collection:
        raise InputError(f"{public(base)} is a STAC API. Choose with `collection`{_offered(root, base)}.")
    if not (settings.start and settings.end):
        raise InputError(f"{public(base)} is a STAC API, and a search needs a period. Give `start` and `end`.")
    if box is None:
        remedy = "Give `aoi` as a file, or as west,south,east,north in degrees"
        remedy += "; a box in metres needs `crs`." if has_area else "."
        raise InputError(f"{public(base)} is a STAC API, and a search needs an area. {remedy}")
    # Item search is what servers implement best, so a collection's own list of items is the second choice.
    above = [fetch_json(followed(base, link["href"]))[0] for link in _links(root, "root")[:1] if not whole_api]
    links = _links(above[0] if above else root, "search") or _links(root, "items", "search")
    link = max(links, key=lambda link: ("json" in link.get("type", "json"), link.get("method") == "POST"))
    search = ItemSearch(
        followed(base, link["href"]),
        method=link.get("method", "GET"),
        stac_io=Requests(),
        collections=settings.collection if whole_api else [root["id"]] if link["rel"] == "search" else None,
        bbox=[box[0], box[1], min(box[2] + 1e-7, 180), min(box[3] + 1e-7, 90)],  # a lone point is no box
        datetime=f"{settings.start}T00:00:00Z/{settings.end}T23:59:59.999Z",
        limit=PAGE,
    )
    seen: set[tuple[str | None, str]] = set()
    for page in search.pages_as_dicts():
        if (page.get("numberMatched") or 0) > MAX_ITEMS:
            raise _too_many(base)
        items = [Item.read(feature, base, "") for feature in page["features"]]
        if seen >= (names := {(item.collection, item.id) for item in items}):
            raise InputError(f"{public(base)}: sends the same page of results again. Give a shorter period.")
        seen |= names
        yield from items
    # A misspelt collection would otherwise just be missing from the series.
    for name in sorted(set(settings.collection if whole_api else ()) - {collection for collection, _ in seen}):
        if (known := _collections(root, base)) and name not in known:
            raise InputError(f"{public(base)} has no collection {name!r}. Change `collection`{_offered(root, base)}.")


def _collections(root: Document, base: str) -> list[str]:
    """The collections of an API; none if it does not list them all on one page."""
    for link in _links(root, "data"):
        try:
            page = fetch_json(followed(base, link["href"]))[0]
        except InputError:
            break
        return [] if _links(page, "next") else [collection["id"] for collection in page.get("collections", [])]
    return []


def _offered(root: Document, base: str) -> str:
    names = sorted(_collections(root, base), key=lambda name: not any(w in name for w in ("l2", "hls", "ndvi")))
    return f": it has {listed(names, 12)}" if names else ""

"""Images from files of no known product: ready-made NDVI, or red and near-infrared bands."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from sits_clean.errors import InputError, listed
from sits_clean.formats.date_list import DateList, read_date_list
from sits_clean.formats.dates import MONTHS, compile_pattern, find_stamps
from sits_clean.formats.names import has_word, tokens
from sits_clean.imagery.catalog.dating import (
    listed_dates,
    looks_dated,
    own_dates,
    places,
    refuse_unclear_order,
    refuse_unclear_periods,
)
from sits_clean.imagery.catalog.roles import STATISTICS, SUMMARIES, likeness, select
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import overlap
from sits_clean.imagery.images import Band, Image, Layer, When, by_day
from sits_clean.settings.imagery import ImagerySettings

_NAME_BANDS = (
    "Name the two bands of NDVI with `red` and `nir`: for blue, green, red and near infrared, a command takes "
    "--red 3 --nir 4."
)


@dataclass(frozen=True)
class Timeline:
    """When the layers that give a series its images were observed, in file and band order."""

    dates: dict[Layer, When]
    pattern: str | None
    from_list: bool = False

    def align(self, layers: list[Layer], what: str) -> dict[Layer, When | None]:
        """When the companions of those layers apply: by their own dates, or in order; None for always."""
        wanted = set(self.dates.values())
        own = own_dates(layers, self.pattern)
        if len(own) < len(layers) and len({layer.source.file for layer in layers}) > 1:
            own = own_dates(layers, self.pattern, stacks=False)
        by_date = own and all(isinstance(when, date) for when in wanted)
        if not layers or (by_date and (not self.from_list or wanted <= set(own.values()))):
            return {layer: own.get(layer) for layer in layers}
        if len(layers) == len(self.dates):
            return dict(zip(layers, self.dates.values(), strict=True))
        numbers, order = places(layers), list(dict.fromkeys(self.dates.values()))
        if max(numbers.values()) == len(order):
            return {layer: order[number - 1] for layer, number in numbers.items()}
        if by_date or max(numbers.values()) == 1:
            return {layer: own.get(layer) for layer in layers}
        raise InputError(
            f"{listed(layers, 3)}: {len(layers)} {what} cannot be paired with {len(self.dates)} images, by "
            "date or in order. Give one for each image, or put the dates in the names of both."
        )


def series_images(
    roles: dict[Layer, str], beside_products: bool, settings: ImagerySettings, diagnostics: Diagnostics
) -> tuple[list[Image], Timeline]:
    """The images that some layers make, and their timeline."""
    layers = [layer for layer, role in roles.items() if role != "mask"]
    anchors, nir = _main_bands(layers, roles, beside_products, settings, diagnostics)
    extras = {name: select(layers, name) for name in settings.extra_bands}
    if not nir:
        anchors = [layer for layer in anchors if not any(layer in found for found in extras.values())]
    pictures = [layer.source.file.path for layer in anchors if layer.source.picture and not layer.description]
    if pictures and len(pictures) == len(anchors) and not (nir or settings.scale):
        raise InputError(
            f"{pictures[0]}: is a colour picture, which holds no NDVI values. Export the values themselves, as one "
            f"band. Or, if it holds spectral bands: {_NAME_BANDS}"
        )
    timeline = _timeline(anchors, roles, beside_products, settings, diagnostics)
    companions = ({"near-infrared": nir} if nir else {}) | extras
    used = {layer.source for found in (timeline.dates, *companions.values()) for layer in found}
    files = {source.file for source in used}
    for layer in (layer for layer in layers if layer.source not in used):
        variable = layer.description.partition(" ")[0] if layer.source.file in files else ""
        diagnostics.note("Skipped, as not part of the series: {}.", variable or layer.source.file.name)
    if not timeline.dates:
        return [], timeline
    by_date: dict[tuple[str, When | None], list[Layer]] = defaultdict(list)
    for name, found in companions.items():
        if not found:
            raise _no_such_band(name, layers)
        for layer, when in timeline.align(found, f"{name} bands").items():
            by_date[name, when].append(layer)
    images = []
    product = "Sentinel-2" if nir and (anchors, nir) == _sentinel2_bands(layers, roles) else ""
    for anchor, when in timeline.dates.items():
        if isinstance(when, date) and not settings.includes(when):
            continue
        bands = [Band(anchor)]
        for name in companions:
            options = by_date[name, when] or by_date[name, None]
            options = [layer for layer in options if overlap(anchor.source.grid, layer.source.grid)[0] > 0.5]
            if options:
                bands.append(Band(max((likeness(anchor, one), -n, one) for n, one in enumerate(options))[2]))
            else:
                diagnostics.problem(f"{{}}: no {name} band for this date. Add it, or leave the date out.", anchor)
        if len(bands) > len(companions):
            images.append(Image(when, bands[: 1 + bool(nir)], bands[1 + bool(nir) :], product=product))
    _refuse_twins(images)
    if product:
        for band in (band for image in images for band in image.bands):
            band.add_missing(0, 65535)
    return images, timeline


def _no_such_band(name: str, layers: list[Layer]) -> InputError:
    present = listed(dict.fromkeys(layer.description or str(layer) for layer in layers), 5)
    return InputError(f"No band is called {name!r} among {present}. Give its number, description or word in the name.")


def _sentinel2_bands(layers: list[Layer], roles: dict[Layer, str]) -> tuple[list[Layer], list[Layer]]:
    """B4 and B8, unless they may count the dates of a stack, or be Landsat's, whose B8 is panchromatic."""
    red, nir = select(layers, "b4"), select(layers, "b8")
    padded = nir and "b08" in f"{nir[0].source.file.path} {nir[0].description}".lower()
    counted = any(roles[layer] == "unnamed" for layer in nir) or select(layers, "b13")
    certain = select(layers, "b8a") or (not counted and (padded or select(layers, "b12") or not select(layers, "b5")))
    return (red, nir) if red and nir and certain and set(red).isdisjoint(nir) else ([], [])


def _without_statistics(layers: list[Layer]) -> list[Layer]:
    """Layers less those that a word sets apart: ndvi_std from at least as many others, or a season's ndvi_max."""
    words = {layer: _words(layer) for layer in layers}
    counts = Counter(word for found in words.values() for word in found)
    marks = {word for word, count in counts.items() if count <= len(layers) / 2 and has_word(word, STATISTICS)}
    rare = {word for word, count in counts.items() if count <= len(layers) / 4 and has_word(word, SUMMARIES)}

    def sums_up_a_season(layer: Layer) -> bool:
        days = [min(stamp.readings.values()) for stamp in find_stamps(layer.source.file.stem)]
        return bool(days) and (max(days) - min(days)).days > 100

    kept = [layer for layer in layers if rare.isdisjoint(words[layer]) or not sums_up_a_season(layer)]
    return [layer for layer in kept if marks.isdisjoint(words[layer])] or layers


def _main_bands(
    layers: list[Layer],
    roles: dict[Layer, str],
    optional: bool,
    settings: ImagerySettings,
    diagnostics: Diagnostics,
) -> tuple[list[Layer], list[Layer]]:
    """NDVI layers and nothing, or red and near-infrared layers."""
    having: dict[str, list[Layer]] = defaultdict(list)
    for layer in layers:
        having[roles[layer]].append(layer)
    if settings.red or settings.nir:
        red = select(layers, settings.red) if settings.red else having["red"]
        nir = select(layers, settings.nir) if settings.nir else having["nir"]
        if red and nir and set(red).isdisjoint(nir):
            return red, nir
        if optional or not layers:
            return [], []
        if red and nir:
            raise InputError(f"`red` and `nir` both match {listed(set(red) & set(nir), 1)}. Name two different bands.")
        raise _no_such_band((settings.nir or "nir") if red else (settings.red or "red"), layers)
    if having["red"] and having["nir"] and len(having["red"]) > len(having["ndvi"]):
        return having["red"], having["nir"]
    if not having["ndvi"] and (pair := _sentinel2_bands(layers, roles))[0]:
        return pair
    spectral = sum(len(having[role]) for role in ("red", "nir", "other"))
    if having["ndvi"] or len(having["unnamed"]) > spectral or optional or not layers:
        return _without_statistics([layer for layer in layers if roles[layer] in ("ndvi", "unnamed")]), []
    if having["index"]:
        diagnostics.note("No file is named NDVI; another index is used in its place: {}.", *having["index"])
        return having["index"], []
    raise InputError(
        f"{listed(layers, 3)}: these look like spectral bands or other quantities. {_NAME_BANDS} If they hold NDVI, "
        "put that in their names."
    )


def _timeline(
    anchors: list[Layer],
    roles: dict[Layer, str],
    dated_only: bool,
    settings: ImagerySettings,
    diagnostics: Diagnostics,
) -> Timeline:
    pattern = settings.date_pattern
    named = [layer for layer in anchors if roles[layer] == "ndvi"]
    if settings.dates and anchors:
        names = frozenset(layer.source.file.stem.lower() for layer in anchors)
        dates: DateList = read_date_list(settings.dates, pattern, names)
        chosen = named if named and len(dates.days) != len(anchors) else anchors
        return Timeline(dict(listed_dates(chosen, dates)), pattern, from_list=True)
    own = own_dates(anchors, pattern)
    texts = (f"{layer.source.file.path} {layer.description}".lower() for layer in anchors)
    if pattern and anchors and not any(map(compile_pattern(pattern)[0].search, texts)):
        raise InputError(f"The date pattern {pattern!r} is not found in {listed(anchors, 3)}. Correct or remove it.")
    undated = [layer for layer in anchors if layer not in own]
    if not own and not dated_only:
        stack = named or anchors
        _refuse_single_date_stacks(stack, bool(named), pattern)
        refuse_unclear_order(stack)
        if stack:
            diagnostics.note(
                "The images have no dates; they are used in file and band order. `dates` gives them dates."
            )
        return Timeline(dict(places(stack)), pattern)
    # A DEM or a yearly maximum may lie beside the series. An image that has only lost its date may not.
    files = {layer.source for layer in own}
    outnumbered = not dated_only and len({layer.source for layer in undated}) > len(own)
    for layer in undated:
        if outnumbered or layer.source in files or layer.source.file.named or looks_dated(layer):
            diagnostics.problem(
                "{}: no date in the name, unlike the other images. Rename it, leave it out or give `dates`.",
                layer,
            )
    # Beside files that are named NDVI, another series, or a file of another name, may hold anything.
    taken, known = {own[layer] for layer in named if layer in own}, set().union(*map(_words, named))
    unnamed = [layer for layer in own if roles[layer] == "unnamed" and taken]
    others = {_words(layer) for layer in unnamed if own[layer] in taken}
    for layer in unnamed:
        if _words(layer) in others:
            del own[layer]
        elif not _words(layer) <= known:
            diagnostics.problem("{}: not named NDVI, unlike the others. Put NDVI in the name, or leave it out.", layer)
    if not pattern:
        refuse_unclear_periods({layer: day for layer, day in own.items() if not layer.source.file.asset})
    return Timeline({layer: own[layer] for layer in anchors if layer in own}, pattern)


def _words(layer: Layer) -> frozenset[str]:
    words = tokens(f"{layer.source.file.path} {layer.description}")
    return frozenset(word for word in words if word.isalpha() and word not in MONTHS)


def _refuse_single_date_stacks(layers: list[Layer], named_ndvi: bool, pattern: str | None) -> None:
    """Several bands under one date are a spectrum, not a series. So may be those of several files of one place."""
    bands = Counter(layer.source.file for layer in layers)
    several = len({layer.source.grid for layer in layers}) < len(bands)
    for file, count in bands.items():
        stamps = find_stamps(file.stem, pattern) or find_stamps("".join(file.folders[:several]), pattern)
        days = {stamp.text for stamp in stamps if stamp.full or several}
        if count > 1 and ((len(days) == 1 and (len(bands) > 1 or not named_ndvi)) or (several and not named_ndvi)):
            raise InputError(
                f"{file.path}: has {count} bands and {'one date' if days else 'no dates'}, so they may be spectral "
                f"bands. {_NAME_BANDS} If the bands are dates of NDVI, list them with `dates`."
            )


def _refuse_twins(images: list[Image]) -> None:
    """Images of one day are merged, which is wrong if they are two kinds of file for the same ground."""
    days = by_day(images)
    twins = {
        when: (first.layer, other.layer)
        for when, (first, *rest) in days.items()
        for other in rest
        if other.grid == first.grid and _words(other.layer) != _words(first.layer)
    }
    kinds = f"{STATISTICS}|{SUMMARIES}"
    for one, other in twins.values():
        if len(twins) > max(2, len(days) / 2) or has_word(" ".join(_words(one) ^ _words(other)), kinds):
            raise InputError(
                f"{len(twins)} of {len(days)} dates have two kinds of image, such as {one.source.file.path} and "
                f"{other.source.file.path}. Select the NDVI with a glob or its own folder, or name two bands with "
                "`red` and `nir`."
            )

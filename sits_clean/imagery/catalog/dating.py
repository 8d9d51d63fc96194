"""When each layer of no known product was observed."""

import os
import re
from collections import Counter, defaultdict
from datetime import date
from itertools import pairwise

from sits_clean.errors import InputError, listed
from sits_clean.formats.date_list import DateList
from sits_clean.formats.dates import Stamp, are_years, find_stamps, month_steps, read_series, shared_readings
from sits_clean.imagery.catalog.products import recognise
from sits_clean.imagery.grid import Grid, overlap
from sits_clean.imagery.images import Layer

_REMEDY = "Give `date_pattern`, such as %d-%m-%Y, or a list of dates with `dates`."


def own_dates(layers: list[Layer], pattern: str | None, stacks: bool = True) -> dict[Layer, date]:
    """The dates in the layers' descriptions, file names or folders; a layer that has none is left out.

    With ``stacks``, the bands of one file are taken for different dates, so its name dates none of them.
    """
    bands = Counter(layer.source.file for layer in layers)
    folders = [layer.source.file.path.rpartition("/")[0] + "/" for layer in layers]
    # A folder that holds every file dates the download, unless it is their year or month.
    common = os.path.commonprefix(folders).rpartition("/")[0]  # noqa: RUF071 (cut at a slash)
    shared = len(re.sub(r"/\d{4}(/\d\d){0,2}$", "", common))
    known, found = {}, {}
    for layer, folder in zip(layers, folders, strict=True):
        file, below = layer.source.file, folder[shared:]
        texts = [layer.description]
        if bands[file] == 1 or not stacks:
            texts += [file.stem, *reversed(below.split("/")), below]
        options = [stamps for text in texts if (stamps := find_stamps(text, pattern))]
        described = options and options[0][0].text in layer.description.lower()
        if file.asset and not described:
            known[layer] = file.asset.day
        elif len(texts) > 1 and not (described or pattern) and (scene := recognise(file.path)):
            known[layer] = scene.day
        elif options:
            # In 2021/03/25/ or 2021-03/25/, the nearest folder alone is not the whole date.
            found[layer] = next((stamps for stamps in options if stamps[0].full), options[0])
    return known | _read(found, len(layers) - len(known))


def _read(found: dict[Layer, list[Stamp]], expected: int) -> dict[Layer, date]:
    """Of several dates in a name, the earliest of those that vary: acquisition precedes processing."""
    short = [layer for layer, stamps in found.items() if not stamps[0].full]
    alike = [found[layer][0] for layer in short]
    # Short forms are dates only if they vary and every name has one. Otherwise they are tiles or counters.
    if short and (len(found) < expected or not shared_readings(alike) or len({s.text for s in alike}) == 1):
        found = {layer: stamps for layer, stamps in found.items() if stamps[0].full}
    columns = []
    for place in range(max(map(len, found.values()), default=0)):
        stamps = [own[min(place, len(own) - 1)] for own in found.values()]
        columns.append((len({stamp.text for stamp in stamps}) > 1, stamps))
    chosen = [stamps for varies, stamps in columns if varies] or [stamps for _, stamps in columns]
    culprits = [str(layer) for layer in found]
    if not chosen:
        return {}
    series = [read_series(chosen[0], culprits, _REMEDY)]
    series += [read_series(stamps, culprits, _REMEDY) for stamps in chosen[1:] if shared_readings(stamps) == [""]]
    return {layer: min(days) for layer, *days in zip(found, *series, strict=True)}


def places(layers: list[Layer]) -> dict[Layer, int]:
    """Each layer's place in an undated series, from 1. Tiles of different ground are counted side by side."""
    counts: dict[Grid, int] = {}
    tile_of: dict[Grid, Grid] = {}
    numbers = {}
    for layer in layers:
        grid = layer.source.grid
        if grid not in tile_of:
            tile_of[grid] = next((tile for tile in counts if max(overlap(tile, grid)) > 0.8), grid)
        numbers[layer] = counts[tile_of[grid]] = counts.get(tile_of[grid], 0) + 1
    if len(set(counts.values())) > 1:
        raise InputError(
            f"{listed(dict.fromkeys(layer.source.file.name for layer in layers), 3)}: undated tiles with "
            "different numbers of images cannot be lined up. Put the dates in the file or band names."
        )
    return numbers


def listed_dates(layers: list[Layer], dates: DateList) -> dict[Layer, date]:
    """The dates of a list, by file name if it names every file, and otherwise in order."""
    names = [layer.source.file.stem.lower() for layer in layers]
    if len(dates.by_name) > 1 and len(set(names)) == len(names):
        if absent := [layer for layer, name in zip(layers, names, strict=True) if name not in dates.by_name]:
            raise InputError(f"{dates.path}: no date for {listed(absent, 3)}. Add a line for each file.")
        return {layer: dates.by_name[name] for layer, name in zip(layers, names, strict=True)}
    if len(dates.days) == len(layers):
        return dict(zip(layers, dates.days, strict=True))
    numbers = places(layers)
    if len(dates.days) != max(numbers.values()):
        raise InputError(
            f"{dates.path}: lists {len(dates.days)} dates ({dates.days[0]} to {dates.days[-1]}) for "
            f"{max(numbers.values())} bands or files. Give one date for each, in their order."
        )
    return {layer: dates.days[number - 1] for layer, number in numbers.items()}


def looks_dated(layer: Layer) -> bool:
    """Whether a name without a readable date was probably meant to have one."""
    return re.search(r"\d{6}|\d+[-_.]\d+[-_.]\d+|(19|20)\d\d[-_.]\d\d?$", layer.source.file.stem) is not None


def refuse_unclear_order(layers: list[Layer]) -> None:
    """Refuse undated files whose names have months, if the order of the names need not be that of time."""
    stems = dict.fromkeys(layer.source.file.stem for layer in layers)
    if len(found := month_steps(list(stems))) < max(len(stems), 2):
        return
    months, numbers = zip(*found.values(), strict=True)
    turns = sum(later < earlier for earlier, later in pairwise([*months, months[0]]))
    counted = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    if not counted and (turns > 1 or are_years(numbers)):
        raise InputError(
            f"{listed(stems, 3)}: these names have months but no full dates, so their order is unclear. "
            "Give `date_pattern`, such as %b%y, or a list of dates with `dates`."
        )


def refuse_unclear_periods(dates: dict[Layer, date]) -> None:
    """Refuse names in which a counter beside the month or day may be what tells the dates apart."""
    days = set(dates.values())
    months = {(day.year, day.month) for day in days}
    if 1 < len(months) < len(days) and all(day.day <= 3 for day in days):
        raise InputError(
            f"{listed(dates, 3)}: the days are all 1, 2 or 3, so they may count ten-day periods. List the dates "
            "with `dates`, or confirm them with `date_pattern`."
        )
    alike: dict[tuple[date, Grid], list[Layer]] = defaultdict(list)
    for layer, day in dates.items():
        alike[day, layer.source.grid].append(layer)
    for (day, _), layers in alike.items():
        text = f"{layers[0].source.file.stem} {layers[0].description}"
        monthly = day.day == 1 and all(other.day == 1 for other in days) and not any(s.full for s in find_stamps(text))
        counted = len(layers) > max(2, len(days)) and not re.search(r"\dT\d{4}|\d{12}", text)
        if len(layers) > 1 and (monthly or counted):
            raise InputError(
                f"{listed(layers, 3)}: {len(layers)} images of the same ground are all dated {day}, and would be "
                "averaged. Put each one's day in its name, or list the days with `dates`."
            )

"""Recipes: the settings of a run or a study in a TOML file."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sits_clean.errors import InputError
from sits_clean.formats.text import read_text
from sits_clean.settings.base import validated
from sits_clean.settings.locations import is_remote
from sits_clean.settings.stages import Recipe, StudyRecipe

MAX_BYTES = 1_000_000
PATH_KEYS = {
    "rasters",
    "masks",
    "dates",
    "aoi",
    "grid",
    "parcels",
    "classes",
    "review",
    "validation",
    "map_within",
    "table",
    "out",
}


def _with_plain_spaces(text: str) -> str:
    """Text pasted from a web page has no-break spaces around its keys, which TOML does not allow."""
    return re.sub(r"(?m)^[^\"'=\n]*=[ \xa0]*", lambda start: start[0].replace("\xa0", " "), text)


def _flat(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Keys in any letter case, with dashes or underscores. Headings such as [imagery] only group them."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value)
        else:
            yield re.sub("[- ]", "_", key.strip(" -").lower()), value


def _located(key: str, value: Any, recipe: Path) -> Any:
    """A path, or a list of them, as seen from the recipe's folder."""
    if isinstance(value, list):
        return [_located(key, item, recipe) for item in value]
    if not isinstance(value, str) or is_remote(value) or (key == "aoi" and re.fullmatch(r"[-+\d.,;eE\s]+", value)):
        return value
    if not value.isprintable() or not value:
        raise InputError(
            f"{recipe}: {key} = {value!r} is no path. Between double quotes a backslash starts an escape: "
            "use forward slashes, or single quotes."
        )
    path = Path(value.replace("\\", "/"))
    return recipe.parent / (path.expanduser() if value.startswith(("~/", "~\\")) else path)


def read_recipe(path: str | Path, **overrides: Any) -> Recipe | StudyRecipe:
    """The settings in a TOML file, its paths being relative to it. ``overrides`` replace the file's values."""
    path = Path(path)
    try:
        entries = list(_flat(tomllib.loads(_with_plain_spaces(read_text(path, MAX_BYTES)))))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write one setting a line, like label = "crop", '
            "with forward slashes in paths and # before comments."
        ) from None
    values: dict[str, Any] = {}
    for key, value in entries:
        if key in values:
            raise InputError(f"{path} sets '{key}' twice. Keep one.")
        values[key] = _located(key, value, path) if key in PATH_KEYS else value
    if "study" in values:
        return validated(StudyRecipe, values | overrides, f"{path}: ")
    return validated(Recipe, values | overrides, f"{path}: ")

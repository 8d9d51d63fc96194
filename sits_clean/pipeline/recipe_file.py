"""The recipe that a run leaves in its folder, so that it can be repeated."""

import copy
import os
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from sits_clean.imagery.catalog.files import locations
from sits_clean.imagery.cube import RemoteInputs
from sits_clean.runtime.workspace import write_json
from sits_clean.settings.locations import is_remote
from sits_clean.settings.recipes import PATH_KEYS
from sits_clean.settings.stages import Recipe

HEADER = "# The settings of the results in this folder."
ITEMS = "used-items.json"


def _from_folder(value: Any, out: Path) -> Any:
    """A path as seen from the results, so that they can be moved together with the inputs."""
    if isinstance(value, list):
        return [_from_folder(item, out) for item in value]
    if is_remote(value):
        return value
    path = Path(value).expanduser().absolute()
    with suppress(ValueError):  # another drive
        path = Path(os.path.relpath(path.parent.resolve() / path.name, out.resolve()))
    return path.as_posix()


def recipe_name(out: Path) -> str:
    """``recipe.toml``, unless the folder holds a recipe of the user's own under that name."""
    path = out / "recipe.toml"
    return "run.toml" if path.is_file() and not path.read_bytes().startswith(HEADER.encode()) else path.name


def write_items(remote: RemoteInputs | None, out: Path, folder: Path) -> None:
    """The STAC items that a run has used, if any, as an item collection."""
    if remote and remote.items:
        features = copy.deepcopy(remote.items)
        for asset in (asset for item in features for asset in item["assets"].values()):
            asset["href"] = _from_folder(asset["href"], out)
        write_json({"type": "FeatureCollection", "features": features}, folder / ITEMS)


def write_recipe(recipe: Recipe, command: str, folder: Path, remote: RemoteInputs | None = None) -> None:
    """Decisions from ``review`` are left out, since the new review file holds them.

    A catalogue changes, so the items that were used stand in its place.
    """
    name = recipe_name(recipe.out)
    values = recipe.model_dump(mode="json", exclude_defaults=True, exclude={"overwrite", "review", "scheduler"})
    if remote and remote.items:
        others = [path for path in locations(values["rasters"]) if path not in remote.catalogues]
        values["rasters"] = [str(recipe.out / ITEMS), *others]
    paths = PATH_KEYS - ({"aoi"} if recipe.aoi and not os.path.lexists(recipe.aoi) else set())
    values = {key: _from_folder(value, recipe.out) if key in paths else value for key, value in values.items()}
    values |= {"out": "."} | ({"remove": f"{100 * recipe.remove:g}%"} if isinstance(recipe.remove, float) else {})
    path = folder / name
    path.write_text(
        f"{HEADER}\n# Repeat with: sits-clean {command} {name} --overwrite\n{tomli_w.dumps(values)}", encoding="utf-8"
    )
    # An earlier recipe that says the same may have gained comments.
    with suppress(OSError, ValueError):
        earlier = recipe.out / name
        if tomllib.loads(earlier.read_text(encoding="utf-8")) == values:
            shutil.copyfile(earlier, path)

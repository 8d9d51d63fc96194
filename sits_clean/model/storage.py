"""The model file: plain arrays and JSON in an ``.npz`` archive.

The kernels do not check their indices, so every one is checked here.
"""

import zipfile
import zlib
from dataclasses import replace
from datetime import date
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, StrictInt, StrictStr

from sits_clean.errors import InputError
from sits_clean.features.differences import difference_count
from sits_clean.features.legend import MAX_CODE, MapClass
from sits_clean.features.schema import Schema
from sits_clean.model.envelope import Envelope
from sits_clean.model.predictors import TreePredictor
from sits_clean.model.trained import Model
from sits_clean.runtime.staging import staged_folder
from sits_clean.settings.stages import ImageryMemory
from sits_clean.trees.flat import FlatTrees

FORMAT_VERSION = 2
MAX_BYTES = 1_000_000_000
MAX_METADATA_BYTES = 10_000_000
TREE_ARRAYS = {
    "roots": np.int32,
    "left": np.int32,
    "feature": np.int32,
    "threshold": np.float32,
    "vote_start": np.int32,
    "vote_class": np.int32,
    "vote_weight": np.float64,
}
ARRAYS = TREE_ARRAYS | {"prototypes": np.float32, "scale": np.float32}
DAMAGE = (
    *(ValueError, KeyError, TypeError, EOFError, OSError, MemoryError, OverflowError, RuntimeError),
    *(SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)


class _Version(BaseModel):
    format_version: StrictInt


class _Class(BaseModel):
    code: Annotated[StrictInt, Field(ge=1, le=MAX_CODE)]
    label: StrictInt | StrictStr
    color: Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]


class _Metadata(_Version):
    classifier: str
    classes: Annotated[list[_Class], Field(min_length=1)]
    features: Annotated[list[str], Field(min_length=1)]
    radius: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    # Version 1 has none of the rest, and its features' names give their bands and steps.
    bands: list[str] = []
    steps: list[StrictInt] | list[date] = []
    units: Literal["index", "unknown"] = "index"
    smoothing: Literal["edge-aware", "none"] = "none"
    imagery: ImageryMemory = ImageryMemory()
    seasons: list[StrictInt] = []
    nearest_dates: bool = True
    longest_gap: Annotated[float, Field(gt=0)] | None = None
    differenced_dates: Annotated[StrictInt, Field(ge=0)] = 0
    class_weights: list[Annotated[float, Field(gt=0, lt=1e9)]] = []


def save_model(model: Model, path: str | Path, *, overwrite: bool = False) -> None:
    """Save a model for :func:`load_model`.

    Parameters
    ----------
    model, path
        The model, and its file, such as ``model.npz``. Of other libraries' estimators, only scikit-learn's forests
        can be saved, because the file holds plain arrays and no pickles.
    overwrite
        Whether to replace an existing file.

    Examples
    --------
    >>> save_model(model, folder / "crops.npz")
    """
    path, schema, predictor = Path(path), model.schema, model.tree_predictor
    metadata = _Metadata(
        format_version=FORMAT_VERSION,
        classifier=model.classifier,
        classes=[_Class(**entry._asdict()) for entry in model.classes],
        features=model.features,
        radius=model.envelope.radius,
        bands=list(schema.bands),
        steps=schema.steps,  # type: ignore[arg-type]
        units="index" if schema.scale else "unknown",
        smoothing=model.smoothing,  # type: ignore[arg-type]
        imagery=model.imagery,
        seasons=list(model.seasons),
        nearest_dates=model.nearest_dates,
        longest_gap=model.longest_gap,
        differenced_dates=predictor.differenced_dates,
        class_weights=predictor.class_weights.tolist(),
    )
    with staged_folder(path.parent, [path.name], overwrite) as folder, (folder / path.name).open("wb") as file:
        np.savez(
            file,
            metadata=np.frombuffer(metadata.model_dump_json().encode(), np.uint8),
            prototypes=model.envelope.prototypes,
            scale=model.envelope.scale,
            **{name: getattr(predictor.trees, name) for name in TREE_ARRAYS},
        )


def _schema(metadata: _Metadata, prototypes: np.ndarray) -> Schema:
    if metadata.format_version > 1:
        _require(len(metadata.bands) == len(metadata.steps) == len(metadata.features), "unequal bands and steps")
        scale = 1.0 if metadata.units == "index" else None
        return Schema(tuple(metadata.features), tuple(metadata.bands), tuple(metadata.steps), scale)
    schema = Schema.of_columns(metadata.features, short_dates=False)
    if schema.bands[0] != "ndvi":  # version 1 took every column of another program's table for NDVI
        schema = replace(schema, bands=("ndvi",) * len(schema))
    return replace(schema, scale=1.0 if np.abs(prototypes[:, schema.columns["ndvi"]]).max() <= 1.5 else None)


def _require(holds: object, finding: str) -> None:
    if not holds:
        raise ValueError(finding)


def _check_trees(trees: FlatTrees, n_features: int) -> None:
    roots, left, start = (array.astype(np.int64) for array in (trees.roots, trees.left, trees.vote_start))
    nodes, votes = len(left), len(trees.vote_class)
    _require(len(trees.feature) == len(trees.threshold) == len(start) - 1 == nodes, "unequal node arrays")
    _require(len(roots) > 1 and roots[0] == 0 and roots[-1] == nodes and (np.diff(roots) > 0).all(), "bad roots")
    ends, leaf = np.repeat(roots[1:], np.diff(roots)), trees.is_leaf
    _require((leaf | ((left > np.arange(nodes)) & (left + 1 < ends))).all(), "a child outside its tree")
    _require(((trees.feature >= 0) & (trees.feature < n_features)).all(), "an unknown feature")
    _require(np.where(leaf, trees.threshold == np.inf, ~np.isnan(trees.threshold)).all(), "a bad threshold")
    _require(start[0] == 0 and start[-1] == votes == len(trees.vote_weight), "unequal vote arrays")
    _require((np.diff(start) >= leaf).all(), "a leaf without a vote")
    _require(((trees.vote_class >= 0) & (trees.vote_class < trees.n_classes)).all(), "an unknown class")
    _require(((trees.vote_weight >= 0) & (trees.vote_weight < 1e30)).all(), "a bad vote weight")


def _read(path: Path) -> Model:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_BYTES / 1e9:g} GB, the limit for a model. Train it again.")

        def array(name: str) -> np.ndarray:
            with archive.open(f"{name}.npy") as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        _require(archive.getinfo("metadata.npy").file_size <= MAX_METADATA_BYTES, "oversized metadata")
        text = array("metadata").tobytes()
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, from a later release. Upgrade sits-clean.")
        metadata = _Metadata.model_validate_json(text)
        arrays = {name: array(name) for name in ARRAYS}
    for name, values in arrays.items():
        _require(values.dtype == ARRAYS[name] and values.ndim == 1 + (name == "prototypes"), f"bad {name}")
    envelope = Envelope(np.ascontiguousarray(arrays.pop("prototypes")), arrays.pop("scale"), metadata.radius)
    _require(envelope.prototypes.shape[1] == len(envelope.scale) == len(metadata.features), "bad prototypes")
    _require(len(envelope.prototypes), "no prototypes")
    trees, dates = FlatTrees(**arrays, n_classes=len(metadata.classes)), metadata.differenced_dates
    _require(dates <= len(metadata.features), "more dates than features")
    _require(len(metadata.class_weights) in (0, trees.n_classes), "bad class weights")
    _check_trees(trees, len(metadata.features) + difference_count(dates))
    predictor = TreePredictor(trees, dates, np.array(metadata.class_weights))
    classes = tuple(MapClass(**entry.model_dump()) for entry in metadata.classes)
    _require(len({entry.code for entry in classes}) == len(classes), "a class code twice")
    return Model(
        predictor,
        classes,
        _schema(metadata, envelope.prototypes),
        envelope,
        metadata.classifier,
        metadata.smoothing,
        metadata.imagery,
        tuple(metadata.seasons),
        metadata.nearest_dates,
        metadata.longest_gap,
    )


def load_model(path: str | Path) -> Model:
    """Open a model file. Nothing in it is executed, and a damaged one is refused.

    Parameters
    ----------
    path
        A file from ``save_model``, ``sits-clean train`` or ``sits-clean run``, of this or an earlier release.

    Examples
    --------
    >>> sits_clean.save_model(model, folder / "model.npz")
    >>> load_model(folder / "model.npz").features[0]
    'ndvi_20210101'
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Make a model with `sits-clean train` or `sits-clean run`.")
    try:
        return _read(path)
    except InputError:
        raise
    except DAMAGE as error:
        finding = next(iter(str(error).splitlines()), type(error).__name__)[:80]
        raise InputError(f"{path} is damaged or no sits-clean model ({finding}). Copy or train it again.") from None

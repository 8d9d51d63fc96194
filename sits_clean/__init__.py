"""Land-cover maps from satellite image time series and parcels whose labels are partly wrong."""

from importlib import import_module
from typing import Any

__version__ = "0.1.1"

# Names are imported on first use, so that the command starts without the libraries that it does not need.
_EXPORTS = {
    "run": "pipeline.run",
    "inspect_inputs": "pipeline.inspection",
    "open_cube": "imagery.cube",
    "read_parcels": "reference.parcels",
    "rasterize_parcels": "cube_stages",
    "extract_samples": "cube_stages",
    "read_samples": "tables.samples",
    "write_samples": "tables.samples",
    "clean_samples": "tables.cleaned",
    "train_model": "mapping.training",
    "save_model": "mapping.model_file",
    "load_model": "mapping.model_file",
    "classify": "cube_stages",
    "write_map": "cube_stages",
    "assess_map": "mapping.assessment",
    "BlockRunner": "blocks",
    "LabelCleaner": "cleaning.estimator",
    "outlier_scores": "cleaning.proximity",
    "C45Classifier": "trees.c45",
    "BoostedC45": "trees.ensembles",
    "BaggedC45": "trees.ensembles",
    "DecorateC45": "trees.ensembles",
    "SubspaceC45": "trees.ensembles",
    "synthetic_table": "studies.synthetic",
    "run_study": "studies.catalog",
    "InputError": "errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

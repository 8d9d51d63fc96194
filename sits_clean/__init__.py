"""Land-cover maps from satellite image time series and parcels whose labels are partly wrong."""

from importlib import import_module
from typing import Any

__version__ = "0.1.1"

# Names are imported on first use, so that the command starts without the libraries that it does not need.
_EXPORTS = {
    "run": "pipeline.run",
    "inspect_inputs": "pipeline.inspection",
    "open_cube": "imagery.opening",
    "read_parcels": "parcels.reading",
    "rasterize_parcels": "parcels.rasterizing",
    "extract_samples": "samples.sampling",
    "read_samples": "samples.reading",
    "write_samples": "samples.writing",
    "clean_samples": "samples.cleaning",
    "train_model": "model.training",
    "save_model": "model.storage",
    "load_model": "model.storage",
    "classify": "mapping.classification",
    "write_map": "export.rasters",
    "assess_map": "accuracy.assessment",
    "BlockRunner": "imagery.blocks",
    "LabelCleaner": "cleaning.estimator",
    "outlier_scores": "cleaning.pelletier.proximity",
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

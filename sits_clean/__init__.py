"""Land-cover maps from satellite image time series and parcels whose labels are partly wrong."""

import gc
import sys
from typing import Any

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so that a command starts without libraries that it does not need.
_import, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    # Importing the libraries makes a million lasting objects, which the collector would scan again and again.
    collecting, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        return _import(name)
    finally:
        if len(sys.modules) > modules + 100 and not gc.get_freeze_count():
            gc.freeze()  # this pair of calls makes them the oldest generation, without a scan
            gc.unfreeze()
        if collecting:
            gc.enable()

"""Land-cover maps from satellite image time series and parcels whose labels are partly wrong."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so that a command starts without libraries that it does not need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

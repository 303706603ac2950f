"""Questions about a model or a strategy: reachability, assessment, trade-offs and sweeps."""

import lazy_loader

from fpdframe.sweeps.sweep import sweep

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["sweep"]

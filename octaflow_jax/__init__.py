"""Blood flow speed, segmentation and biomarkers from OCT angiography.

The public names are listed in `__init__.pyi` and imported on first use, so that the command line
starts without loading JAX.
"""

import pathlib

import lazy_loader

__version__ = "0.3.0"

# In a checkout, `datasets/` and `launch/` lie beside this package; a wheel holds them inside it.
_checkout = pathlib.Path(__file__).parents[1]
if (_checkout / "launch" / "cli.py").exists():
    __path__.append(str(_checkout))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

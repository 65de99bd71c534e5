from . import conformal as conformal
from . import host as host
from . import laws as laws
from . import predictive as predictive
from . import regions as regions
from . import sampling as sampling
from . import store as store
from . import transport as transport

__all__ = [
    "__version__",
    "conformal",
    "host",
    "laws",
    "predictive",
    "regions",
    "sampling",
    "store",
    "transport",
]

__version__: str

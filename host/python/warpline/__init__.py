"""Graphics pipelines as CUDA software, on the arrays of NumPy, PyTorch, CuPy and JAX."""

import atexit

from . import _core
from ._batch import Tally, batch, local_cluster
from ._core import Error, OutOfMemory, Scene, load_mesh, release
from ._passes import bokeh, rasterize, sort_fragments, transparency, voxelize
from ._pipelines import run
from ._types import Mesh

__version__ = _core.version
__all__ = [
    "Error",
    "Mesh",
    "OutOfMemory",
    "Scene",
    "Tally",
    "batch",
    "bokeh",
    "load_mesh",
    "local_cluster",
    "rasterize",
    "release",
    "run",
    "sort_fragments",
    "transparency",
    "voxelize",
]

# CUDA must still be there when its memory is given back.
atexit.register(release)

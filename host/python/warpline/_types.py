"""What the functions take."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from ._core import Scene


class Array(Protocol):
    """Of NumPy, PyTorch, CuPy, JAX or any other library that has DLPack."""

    def __dlpack_device__(self) -> Any: ...


class Mesh(NamedTuple):
    """A plain tuple `(vertices, faces)` will do as well."""

    vertices: Array  # (V, 3)
    faces: Array  # (F, 3); (F, 2) for lines and (F, 1) for points
    normals: Array | None = None  # (V, 3)
    uvs: Array | None = None  # (V, 2)
    colors: Array | None = None  # (V, 4), linear


File: TypeAlias = str | os.PathLike[str]
MeshLike: TypeAlias = Mesh | tuple[Array, Array] | Scene | File
CameraLike: TypeAlias = dict[str, Any] | Sequence[dict[str, Any]] | File
Numbers: TypeAlias = Sequence[float] | Array

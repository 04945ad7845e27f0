"""What DLPack leaves to each array library. None of them is imported here: an array brings its own."""

import sys
from typing import Any


def _package_of(array: object) -> str:
    """Also of a subclass, whose own package may be any."""
    maker = [kind for kind in type(array).__mro__ if "__dlpack__" in vars(kind)][-1]
    return maker.__module__.partition(".")[0]


def _namespace_of(array: Any) -> Any:
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else sys.modules[_package_of(array)]


def library_of(value: object) -> tuple[Any, Any] | None:
    """Its `from_dlpack`, or None for NumPy's; and its function from a GPU to the current stream, or None."""
    if not hasattr(type(value), "__dlpack__"):
        return None
    package, namespace = _package_of(value), _namespace_of(value)
    return (
        None if package == "numpy" else namespace.from_dlpack,
        sys.modules[package].cuda.get_current_stream if package == "cupy" else None,
    )


def packed_copy(array: Any, dtype: str) -> Any:
    package, namespace = _package_of(array), _namespace_of(array)
    if package == "torch":
        return array.detach().to(getattr(namespace, dtype), copy=True).contiguous()
    if package in ("numpy", "cupy"):
        return array.astype(dtype, order="C")
    flat = namespace.asarray(namespace.reshape(array, (-1,)), dtype=getattr(namespace, dtype), copy=True)
    return namespace.reshape(flat, array.shape)

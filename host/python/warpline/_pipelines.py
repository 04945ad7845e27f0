"""Whole pipelines as functions."""

import functools
import os
from collections.abc import Sequence
from typing import Any

from . import _core
from ._types import Array, File


def locate(pipeline: File) -> str:
    """A shipped pipeline's name, or a file's absolute path."""
    name = os.fspath(pipeline)
    return os.path.abspath(name) if "." in name or os.sep in name else name


@functools.lru_cache(maxsize=64)
def _load(pipeline: str, _changed: int) -> tuple[_core.Callable, list[str]]:
    return _core.Callable(pipeline, True), _core.default_outputs(pipeline)


def run(
    pipeline: File,
    /,
    *,
    outputs: str | Sequence[str] | None = None,
    device: str | None = None,
    like: Array | None = None,
    **params: Any,
) -> dict[str, Any]:
    """Runs a shipped pipeline or a JSON file, and gives its outputs by name.

    `params` are the pipeline's, and "node.key" sets any node's. Those that name a mesh, a camera, an image or an array
    take the thing itself too. `outputs` are its output flags, or any "node.port"; by default, those it would write.
    """
    source = locate(pipeline)
    function, usual = _load(source, os.stat(source).st_mtime_ns if os.path.isabs(source) else 0)
    names = usual if outputs is None else [outputs] if isinstance(outputs, str) else outputs
    return dict(zip(names, function.call(params, names, str(device or ""), like), strict=True))

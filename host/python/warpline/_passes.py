"""Single passes as functions."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._signatures import Declaration


def _function(name: str, pass_name: str, default_outputs: str | tuple[str, ...]) -> Callable[..., Any]:
    declaration = Declaration(pass_name, default_outputs)
    call, inputs = _core.Callable(pass_name, False).call, declaration.inputs

    def function(
        *data: Any, outputs: str | Sequence[str] = default_outputs, device: Any = None, like: Any = None, **named: Any
    ) -> Any:
        values = dict(zip(inputs, data, strict=False), **named)
        if len(values) != len(data) + len(named):
            raise TypeError(f"{name}() takes each of {', '.join(inputs)} once, and all else by keyword")
        if isinstance(outputs, str):
            return call(values, (outputs,), str(device or ""), like)[0]
        return call(values, outputs, str(device or ""), like)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = declaration.help()
    vars(function)["__signature__"] = declaration.signature()
    return function


bokeh = _function("bokeh", "convolve", "output")
rasterize = _function("rasterize", "rasterize", ("ids", "depth"))
sort_fragments = _function("sort_fragments", "sort_segments", ("keys", "payloads"))
transparency = _function("transparency", "transparency", "color")
voxelize = _function("voxelize", "voxelize", "output")

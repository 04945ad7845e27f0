"""Signatures, help and type stubs, from the passes' own declarations."""

import inspect
from typing import Any, NamedTuple

from . import _core

_TYPES = {
    "array": "Array",
    "camera": "CameraLike",
    "file": "File",
    "integer": "int",
    "mesh": "MeshLike",
    "number": "float",
    "text": "str",
    "true|false": "bool",
    "WxH": "tuple[int, int] | str",
}


class _Source(str):
    """An annotation that is shown without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Port(NamedTuple):
    kind: str
    name: str
    type: str
    about: str
    required: bool
    default: Any

    def parameter(self, kind: Any) -> inspect.Parameter:
        choices = f"Literal{self.type.split('|')}" if "|" in self.type else "Numbers"
        annotation = _TYPES.get(self.type, choices)
        default = int(self.default) if self.type == "integer" and self.default is not None else self.default
        if self.required:
            default = inspect.Parameter.empty
        elif default is None:
            annotation += " | None"
        return inspect.Parameter(self.name, kind, default=default, annotation=_Source(annotation))


class Declaration:
    def __init__(self, name: str, outputs: str | tuple[str, ...]) -> None:
        self.about, rows = _core.describe(name)
        # A frame goes only from one pass to another, and a destination only names the format of a file.
        self.ports = [port for port in map(Port._make, rows) if port.type != "frame" and port.name != "destination"]
        self.inputs = [port.name for port in self.ports if port.kind == "input"]
        self.outputs = outputs

    def signature(self) -> inspect.Signature:
        named, either = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
        common = [
            ("outputs", "str | Sequence[str]", self.outputs),
            ("device", "str | None", None),
            ("like", "Array | None", None),
        ]
        return inspect.Signature(
            [port.parameter(either) for port in self.ports if port.kind == "input"]
            + [port.parameter(named) for port in self.ports if port.kind == "param"]
            + [inspect.Parameter(name, named, default=value, annotation=_Source(kind)) for name, kind, value in common],
            return_annotation=_Source("Any"),
        )

    def help(self) -> str:
        def lines(*kinds: str) -> str:
            return "".join(f"    {port.name}: {port.about}\n" for port in self.ports if port.kind in kinds)

        return f"{self.about}.\n\nArguments:\n{lines('input', 'param')}\nOutputs:\n{lines('output')}"


def stubs() -> str:
    """The text of `_passes.pyi`, which the build writes."""
    from . import _passes

    return (
        "from collections.abc import Sequence\nfrom typing import Any, Literal\n\n"
        "from ._types import Array, CameraLike, File, MeshLike, Numbers\n"
    ) + "".join(
        f'\ndef {name}{inspect.signature(function)}:\n    r"""{function.__doc__}"""\n'
        for name, function in vars(_passes).items()
        if inspect.isfunction(function) and not name.startswith("_")
    )

"""What the tests of shaders, sweeps and reports share."""

import os

from conftest import BUILD

# Kernels stay with the build, and out of the home folder.
os.environ.setdefault("WARPLINE_CACHE", str(BUILD / "kernels"))

SQUARE = ("--mesh", "square.ply", "--camera", "camera.json", "--size", "32x32")


def pipeline(nodes, params=None, saved=None, **more):
    """A pipeline that saves its last node as `output`."""
    save = {"pass": "save", "data": saved or "@" + list(nodes)[-1], "path": "$output"}
    return {"version": 1, "params": {"output": "out.npy"} | (params or {}), "nodes": nodes | {"save": save}, **more}

"""What a repeated Python call costs over its kernels: python bench/python_calls.py [torch|cupy]..."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from make_meshes import torus

warpline: Any = importlib.import_module("warpline")

CAMERA = {"eye": (0, 1.5, 3), "target": (0, 0, 0), "near": 0.1, "far": 10}


def measure(name: str, call: Callable[[int], Any]) -> None:
    seconds = []
    for i in range(600):
        start = time.perf_counter()
        _held = call(i)
        seconds.append(time.perf_counter() - start)
    whole = statistics.median(seconds[100:]) * 1e6
    kernels = statistics.median(warpline._core.time_last_frame() for _ in range(30)) * 1e6
    print(f"{name:52}{whole:8.1f} us a call{kernels:8.1f} in kernels{whole - kernels:8.1f} over", flush=True)


def measure_all(library: str) -> None:
    module = importlib.import_module(library)

    def upload(array: Any) -> Any:
        return module.asarray(array, **({"device": "cuda"} if library == "torch" else {}))

    def measure_meshes(side: int) -> None:
        meshes = [tuple(map(upload, torus(side, phase))) for phase in range(8)]
        name, size, bounds = f"{library}, {2 * side * side} triangles", (512, 512), (-1.1,) * 3 + (1.1,) * 3
        measure(f"{name}, rasterize, same arrays", lambda i: warpline.rasterize(meshes[0], CAMERA, size=size))
        measure(f"{name}, rasterize, new mesh", lambda i: warpline.rasterize(meshes[i % 8], CAMERA, size=size))
        measure(f"{name}, rasterize, framed", lambda i: warpline.rasterize(meshes[i % 8], size=size))
        measure(f"{name}, voxelize, new mesh", lambda i: warpline.voxelize(meshes[i % 8], resolution=64, bounds=bounds))
        measure(f"{name}, voxelize, fitted", lambda i: warpline.voxelize(meshes[i % 8], resolution=64))

    measure_meshes(64)
    measure_meshes(700)
    random = np.random.default_rng(0)
    images = [upload(random.random((512, 512, 3), "f4")) for _ in range(2)]
    keys, offsets = [upload(random.random(1 << 20, "f4")) for _ in range(2)], upload(np.arange(65537, dtype="i4") * 16)
    measure(f"{library}, sort_fragments, 2^20 keys", lambda i: warpline.sort_fragments(keys[i % 2], offsets))
    measure(f"{library}, bokeh, 512x512", lambda i: warpline.bokeh(images[i % 2], radius=8))


if __name__ == "__main__":
    for library in sys.argv[1:] or ["torch"]:
        measure_all(library)

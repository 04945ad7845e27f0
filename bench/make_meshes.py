"""Writes a data set of different, bumpy tori of 800 to 8,192 triangles: python bench/make_meshes.py FOLDER COUNT"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np


def torus(side: int, phase: float) -> tuple[Any, Any]:
    u, v = np.meshgrid(*2 * [np.linspace(0, 2 * np.pi, side, endpoint=False)], indexing="ij")
    thickness = 0.3 + 0.05 * np.sin(5 * u + phase)
    ring = 0.7 + thickness * np.cos(v)
    vertices = np.stack([ring * np.cos(u), thickness * np.sin(v), ring * np.sin(u)], -1).reshape(-1, 3)
    a = np.arange(side * side).reshape(side, side)
    b, c, d = np.roll(a, -1, 1), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 0)
    return vertices.astype("f4"), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3).astype("i4")


def binary_ply(vertices: Any, faces: Any) -> bytes:
    rows = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    rows["count"], rows["corners"] = 3, faces
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return b"".join([header.encode(), vertices.astype("<f4").tobytes(), rows.tobytes()])


def write(path: Path) -> None:
    random = np.random.default_rng(int(path.stem))
    vertices, faces = torus(int(random.integers(20, 65)), random.uniform(0, 7))
    vertices = vertices * random.uniform(0.6, 1.4, 3) @ np.linalg.qr(random.normal(size=(3, 3)))[0]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(binary_ply(vertices, faces))


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        list(
            pool.map(write, [Path(sys.argv[1], f"{i // 100}/{i}.ply") for i in range(int(sys.argv[2]))], chunksize=100)
        )

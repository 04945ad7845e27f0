"""A torus and a picture of any size, in each format that Warpline reads."""

import gzip
import io
import json
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from make_meshes import binary_ply, torus
from PIL import Image


def lines(pattern: str, rows: Any) -> Any:
    """A line's letters for each row, many times quicker than np.savetxt. {i} is a whole number, and {f} under 10."""
    columns, values = [], iter(rows.T)
    for part in pattern.replace("}", "{").split("{"):
        if part not in ("i", "f"):
            columns += part.encode()
            continue
        value = next(values)
        whole = (value if part == "i" else abs(value) * 1e6).astype("u4")
        digits = [(whole // 10**place % 10).astype("u1") + 48 for place in range(6, -1, -1)]
        columns += digits if part == "i" else [np.where(value < 0, 45, 32), digits[0], 46, *digits[1:]]
    return np.stack([np.broadcast_to(np.asarray(column, "u1"), len(rows)) for column in columns]).T


def picture(width: int, height: int) -> Any:
    """Smooth with a little noise, so that it packs about as a photograph does."""
    x, y = np.arange(width, dtype="f4")[:, None], np.arange(height, dtype="f4")[:, None, None]
    waves = 120 + 50 * np.sin(x / np.float32([31, 57, 83])) + 50 * np.sin(y / np.float32([71, 43, 29]))
    return waves.astype("u1") + np.random.default_rng(0).integers(0, 4, (height, width, 3), "u1")


def saved(save: Callable[[io.BytesIO], Any]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def image_files(width: int, height: int) -> dict[str, Callable[[], bytes]]:
    rgb = picture(width, height)
    radiance = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {height} +X {width}\n".encode()
    return {
        "in.png": lambda: saved(lambda file: Image.fromarray(rgb).save(file, "png", compress_level=1)),
        "in.jpg": lambda: saved(lambda file: Image.fromarray(rgb).save(file, "jpeg", quality=90)),
        "in.npy": lambda: saved(lambda file: np.save(file, rgb / np.float32(255))),
        "in.hdr": lambda: radiance + np.dstack([rgb, np.full((height, width), 128, "u1")]).tobytes(),
    }


def glb(vertices: Any, faces: Any, meshes: int = 1, texture: bytes = b"") -> bytes:
    """The faces are dealt among the meshes. Each has a node, and perhaps a copy of the texture."""
    parts, each = [vertices.tobytes(), faces.tobytes(), texture], faces.size // 3 // meshes * 3
    starts, every = np.cumsum([0, *map(len, parts)]).tolist(), range(meshes)
    points = {"bufferView": 0, "componentType": 5126, "count": len(vertices), "type": "VEC3"}
    indices = {"bufferView": 1, "componentType": 5125, "count": each, "type": "SCALAR"}
    primitive = {"attributes": {"POSITION": 0, **({"TEXCOORD_0": 1} if texture else {})}}
    model = {
        "asset": {"version": "2.0"},
        "buffers": [{"byteLength": starts[3]}],
        "bufferViews": [{"buffer": 0, "byteOffset": starts[i], "byteLength": len(parts[i])} for i in range(3)],
        "accessors": [points, points | {"type": "VEC2"}, *(indices | {"byteOffset": 4 * each * i} for i in every)],
        "meshes": [{"primitives": [primitive | {"indices": 2 + i, "material": i if texture else -1}]} for i in every],
        "nodes": [{"mesh": i} for i in every],
    }
    if texture:
        model["images"] = [{"bufferView": 2, "mimeType": "image/png"}] * meshes
        model["textures"] = [{"source": i} for i in every]
        model["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": i}}} for i in every]
    chunks = [(b"JSON", json.dumps(model).encode() + b"   "), (b"BIN\0", b"".join(parts) + bytes(3))]
    body = b"".join(struct.pack("<I4s", len(data) & ~3, kind) + data[: len(data) & ~3] for kind, data in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def mesh_files(side: int) -> dict[str, Callable[[], bytes]]:
    """Of 2 side² triangles. Those of many parts have 4 `side` of them, and the textures are 16 of `side` squared."""
    vertices, faces = torus(side, 0)
    corners, parts = vertices[faces].reshape(-1, 9), 4 * side
    rows = lines("{f} {f} {f}\n", vertices).tobytes() + lines("3 {i} {i} {i}\n", faces).tobytes()
    obj_vertices, obj_faces = lines("v {f} {f} {f}\n", vertices).tobytes(), lines("f {i} {i} {i}\n", faces + 1)
    quads = faces.reshape(-1, 6)[:, [0, 0, 1, 1, 2, 2, 5, 5]] + 1
    facet = "facet normal 0 0 0\nouter loop\n" + 3 * "vertex {f} {f} {f}\n" + "endloop\nendfacet\n"
    ply = binary_ply(vertices, faces)
    return {
        "binary.ply": lambda: ply,
        "binary.ply.gz": lambda: gzip.compress(ply, 1),
        "text.ply": lambda: ply[: ply.index(b"end_header") + 11].replace(b"binary_little_endian", b"ascii") + rows,
        "text.off": lambda: f"OFF\n{len(vertices)} {len(faces)} 0\n".encode() + rows,
        "binary.stl": lambda: struct.pack("<80xI", len(faces)) + np.pad(corners.view("u2"), [(0, 0), (6, 1)]).tobytes(),
        "text.stl": lambda: b"solid\n" + lines(facet, corners).tobytes() + b"endsolid\n",
        "plain.obj": lambda: obj_vertices + obj_faces.tobytes(),
        "quads.obj": lambda: (
            obj_vertices
            + lines("vn {f} {f} {f}\n", vertices).tobytes()
            + lines("f" + 4 * " {i}//{i}" + "\n", quads).tobytes()
        ),
        "groups.obj": lambda: obj_vertices + b"o part\n".join(map(bytes, np.array_split(obj_faces, parts))),
        "plain.glb": lambda: glb(vertices, faces),
        "nodes.glb": lambda: glb(vertices, faces, parts),
        "textures.glb": lambda: glb(vertices, faces, 16, image_files(side, side)["in.png"]()),
    }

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

Files = dict[str, Callable[[], bytes]]


def digits(values: Any) -> Any:
    return np.stack([(values.astype("u4") // 10**place % 10).astype("u1") + 48 for place in range(6, -1, -1)], -1)


def lines(*columns: Any) -> Any:
    """Rows of letters from arrays of them and from constant bytes, many times quicker than np.savetxt."""
    rows = next(len(column) for column in columns if not isinstance(column, bytes))
    constant = {
        text: np.broadcast_to(np.frombuffer(text, "u1"), (rows, len(text)))
        for text in columns
        if isinstance(text, bytes)
    }
    return np.hstack([constant[one] if isinstance(one, bytes) else one.reshape(rows, -1) for one in columns])


def picture(width: int, height: int) -> Any:
    """Smooth with a little noise, so that it packs about as a photograph does."""
    x, y = np.arange(width, dtype="f4")[:, None], np.arange(height, dtype="f4")[:, None, None]
    waves = 120 + 50 * np.sin(x / np.array([31, 57, 83], "f4")) + 50 * np.sin(y / np.array([71, 43, 29], "f4"))
    return waves.astype("u1") + np.random.default_rng(0).integers(0, 4, (height, width, 3), "u1")


def saved(save: Callable[[io.BytesIO], Any]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def npy(make: Callable[[], Any]) -> bytes:
    return saved(lambda file: np.save(file, make()))


def image_files(width: int, height: int) -> Files:
    rgb = picture(width, height)
    radiance = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {height} +X {width}\n".encode()
    return {
        "in.png": lambda: saved(lambda file: Image.fromarray(rgb).save(file, "png", compress_level=1)),
        "in.jpg": lambda: saved(lambda file: Image.fromarray(rgb).save(file, "jpeg", quality=90)),
        "in.npy": lambda: npy(lambda: rgb / np.float32(255)),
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


def mesh_files(side: int) -> Files:
    """Of 2 side² triangles. Those of many parts have 4 `side` of them, and the textures are 16 of `side` squared."""
    vertices, faces = torus(side, 0)
    parts, ply = 4 * side, binary_ply(vertices, faces)
    figures = digits(abs(vertices.ravel()) * 1e6)
    signs = np.where(vertices.ravel() < 0, *np.frombuffer(b"- ", "u1"))
    points = lines(b" ", signs, figures[:, 0], b".", figures[:, 1:]).reshape(len(vertices), -1)
    numbers = lines(b" ", digits(np.arange(len(vertices) + 1)))
    quads = faces.reshape(-1, 6)[:, [0, 1, 2, 5]] + 1

    def rows(header: bytes) -> bytes:
        return b"".join([header, lines(points, b"\n"), lines(b"3", numbers.take(faces, 0), b"\n")])

    def obj(parts: int) -> bytes:
        elements: list[Any] = np.array_split(lines(b"f", numbers.take(faces + 1, 0), b"\n"), parts)
        return b"o part\n".join([lines(b"v", points, b"\n"), *elements])

    def obj_of_quads() -> bytes:
        corners = lines(numbers, b"//", numbers[:, 1:]).take(quads, 0)
        return b"".join([lines(b"v", points, b"\nvn", points, b"\n"), lines(b"f", corners, b"\n")])

    def text_stl() -> bytes:
        corners = lines(b"vertex", points, b"\n").take(faces, 0)
        return b"".join(
            [b"solid\n", lines(b"facet normal 0 0 0\nouter loop\n", corners, b"endloop\nendfacet\n"), b"endsolid"]
        )

    def binary_stl() -> bytes:
        return b"".join(
            [struct.pack("<80xI", len(faces)), lines(bytes(12), vertices.take(faces, 0).view("u1"), bytes(2))]
        )

    return {
        "binary.ply": lambda: ply,
        "binary.ply.gz": lambda: gzip.compress(ply, 1),
        "text.ply": lambda: rows(ply[: ply.index(b"end_header") + 11].replace(b"binary_little_endian", b"ascii")),
        "text.off": lambda: rows(f"OFF\n{len(vertices)} {len(faces)} 0\n".encode()),
        "binary.stl": binary_stl,
        "text.stl": text_stl,
        "plain.obj": lambda: obj(1),
        "quads.obj": obj_of_quads,
        "groups.obj": lambda: obj(parts),
        "plain.glb": lambda: glb(vertices, faces),
        "nodes.glb": lambda: glb(vertices, faces, parts),
        "textures.glb": lambda: glb(vertices, faces, 16, image_files(side, side)["in.png"]()),
    }

"""Files that are large enough to be read or written in several pieces at once."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import Gltf, write_json
from PIL import Image

# The square as a grid of quads in shuffled order. Each of its 8x8 pixels has the middle of a quad at its centre.
SIDE = 264
STEPS = np.linspace(-1, 1, SIDE + 1, dtype="f4")
POINTS = np.stack([*np.meshgrid(STEPS, -STEPS), np.zeros((SIDE + 1, SIDE + 1), "f4")], -1).reshape(-1, 3)
PLACES = np.random.default_rng(1).permutation(SIDE * SIDE)
QUADS = (PLACES + PLACES // SIDE)[:, None] + [0, SIDE + 1, SIDE + 2, 1]
PLY = (
    f"ply\nformat {{}} 1.0\nelement vertex {len(POINTS)}\nproperty float x\nproperty float y\nproperty float z\n"
    "element face {}\nproperty list uchar int vertex_indices\nend_header\n"
)


def lines(pattern, rows):
    return pattern * len(rows) % tuple(rows.ravel().tolist())


def text_rows():
    return lines("%.6f %.6f %d\n", POINTS) + lines("4 %d %d %d %d\n", QUADS)


def binary_ply(order, cut):
    """The first `cut` quads are given as two triangles each."""

    def faces(corners):
        return np.insert(corners.astype(order + "i4", "C").view("u1"), 0, corners.shape[1], 1).tobytes()

    header = PLY.format(f"binary_{'little' if order == '<' else 'big'}_endian", len(QUADS) + cut)
    triangles = QUADS[:cut, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return header.encode() + POINTS.astype(order + "f4").tobytes() + faces(triangles) + faces(QUADS[cut:])


def obj():
    half = len(QUADS) // 2
    first, second = (
        lines("f %d %d \\\r\n %d %d\r\n", QUADS[:half] + 1),
        lines("f %d %d %d %d\n", QUADS[half:] - len(POINTS)),
    )
    return lines("v %.6f %.6f %d\r", POINTS) + first + "o other\n" + second + "v 9 9 9"


def stl():
    corners = POINTS[QUADS[:, [0, 1, 2, 0, 2, 3]]].reshape(-1, 9)
    return struct.pack("<80xI", len(corners)) + np.pad(corners.view("u2"), [(0, 0), (6, 1)]).tobytes()


def in_members(data):
    return b"".join(gzip.compress(data[start : start + 500_000], 1) for start in range(0, len(data), 500_000))


FILES = {
    "text.ply": lambda: (PLY.format("ascii", len(QUADS)) + text_rows()).replace("\n", "\r\n").encode(),
    "even.ply.gz": lambda: in_members(binary_ply(">", 0)),
    "uneven.ply": lambda: binary_ply("<", 1000),
    "a.off": lambda: (f"OFF\n{len(POINTS)} {len(QUADS)} 0\n" + text_rows().replace("7\n", "7 \\\n\n#\n")).encode(),
    "a.obj": lambda: obj().encode(),
    "a.stl": stl,
}


@pytest.mark.parametrize("name", FILES)
def test_faces_keep_their_corners_and_their_order(warpline, name):
    Path(name).write_bytes(FILES[name]())
    info = warpline.info(name)
    assert (info["triangles"], info["area"]) == (2 * len(QUADS), pytest.approx(4))
    expected = np.argsort(PLACES).reshape(SIDE, SIDE)[16::33, 16::33]
    np.testing.assert_array_equal(warpline.see(name)[12:20, 12:20] // 2, expected)


def test_the_first_error_is_named_with_its_line(warpline):
    facet = (
        "facet normal 0 0 1\r\nouter loop\r\nvertex 0 0 0\r\nvertex 2 0 0\r\nvertex 0 1 0\r\nendloop\r\nendfacet\r\n"
    )
    Path("a.stl").write_text(2 * ("solid\n" + 5000 * facet + "endsolid\n"))
    assert warpline.info("a.stl")["area"] == 10000
    Path("a.stl").write_text("solid\n" + 3 * (5000 * facet + "wrong\n") + "endsolid\n")
    assert 'line 35002: "wrong"' in warpline.fails("info", "a.stl")


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_png_of_many_strips(warpline, mode):
    pixels = np.random.default_rng(1).integers(0, 256, (700, 333, 3), "u1")
    pixels[200:500] //= 128  # Only these rows can be packed.
    Image.fromarray(pixels).convert(mode).save("in.png", compress_level=1)
    written = set()
    for _ in range(2):
        warpline("run", "blur", "--image", "in.png", "--dump", "image=out.png")
        written.add(Path("out.png").read_bytes())
    assert len(written) == 1
    np.testing.assert_array_equal(Image.open("out.png"), np.pad(pixels, [(0, 0), (0, 0), (0, 1)], constant_values=255))


@pytest.mark.parametrize("names", ["Y", "RG", "RGBA"])
def test_an_exr_of_many_blocks(warpline, names):
    exr = pytest.importorskip("OpenEXR")
    values = np.random.default_rng(1).integers(0, 1 << 32, (41, 37, len(names)), "u4")
    values[16:] &= 0x3F800300  # The first block cannot be packed.
    np.save("in.npy", values.view("f4"))
    warpline("run", "blur", "--image", "in.npy", "--dump", "image=out.exr")
    channels = exr.File("out.exr", separate_channels=True).channels()
    np.testing.assert_array_equal(np.dstack([channels[name].pixels for name in names]).view("u4"), values)


def test_each_texture_of_a_batch_goes_to_its_own_material(warpline):
    colors = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    gltf = Gltf(
        nodes=[{"mesh": i, "translation": [2 * i - 2, 0, 0]} for i in range(3)], images=[], textures=[], materials=[]
    )
    for i, color in enumerate(colors):
        Image.new("RGB", (2, 2), color).save(f"{i}.png")
        gltf.json["images"].append({"uri": f"{i}.png"})
        gltf.json["textures"].append({"source": i})
        unlit = {"extensions": {"KHR_materials_unlit": {}}}
        gltf.square(material=i).json["materials"].append(
            {"pbrMetallicRoughness": {"baseColorTexture": {"index": i}}} | unlit
        )
    seen = warpline.see(gltf.save(), port="output", pipeline="render")
    np.testing.assert_allclose(seen[16, 8:25:8, :3], np.divide(colors, 255), atol=1e-4)

    Path("1.png").write_text("damaged")
    assert "image 1" in warpline.fails("run", "render", "--mesh", "scene.gltf", "--size", "8x8")
    # Only the first is needed for a mask.
    gltf.json["materials"][0]["alphaMode"] = "MASK"
    assert (warpline.see(write_json("scene.gltf", gltf.json), pipeline="render") >= 0).sum() == 3 * 64

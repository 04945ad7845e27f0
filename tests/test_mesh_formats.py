"""OBJ, STL, OFF and compressed glTF, against files and readers from elsewhere."""

import base64
import json
import os
import struct
from pathlib import Path

import DracoPy
import numpy as np
import pytest
import trimesh
from conftest import CAMERA, Gltf, square_mask, write_json
from PIL import Image

CORNERS = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"
OBJ = CORNERS + "f 1 2 3 4\n"
OFF = "OFF\n4 1 0\n-1 -1 0\n1 -1 0\n1 1 0\n-1 1 0\n4 0 1 2 3\n"
FACETS = [[-1, -1, 0, 1, -1, 0, 1, 1, 0], [-1, -1, 0, 1, 1, 0, -1, 1, 0]]
FACET = "facet normal 0 0 1\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet\n"
STL = "solid a name\n" + "".join(FACET.format(*facet) for facet in FACETS) + "endsolid a name\n"
BINARY_STL = b"solid".ljust(80) + struct.pack("<I", 2) + b"".join(struct.pack("<12fH", 0, 0, 1, *f, 0) for f in FACETS)


def as_saved(text):
    return b"\xef\xbb\xbf\r\n" + text.upper().replace(" ", " \t").replace("\n", " \r\n\r\n").strip().encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obj", as_saved(OBJ)),
        ("a.obj", OBJ.replace("\n", "\r").encode()),
        ("a.obj", b"f 1 2 3 4 # before its vertices\n" + CORNERS.encode()),
        ("a.obj", (CORNERS + "vt 0\nvn 0 0 1\ns off\ng a b\nf -4/1/1 -3//-1 \\\r\n -2/1 +4\nv 9 9 9").encode()),
        ("a.off", as_saved(OFF)),
        ("a.off", OFF.replace("OFF\n", "# a note\nOFF").replace("2 3\n", "2 3 255 0 0\n").encode()),
        ("a.off", OFF.replace("OFF", "NOFF").replace(" 0\n", " 0 0 0 1\n").encode()),
        ("a.STL", as_saved(STL)),
        ("a.stl", BINARY_STL),
        ("a.stl", STL.replace("endfacet\nfacet", "endfacet\nendsolid\nsolid two\nfacet").encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_square_in_any_form(warpline, name, content):
    Path(name).write_bytes(content)
    np.testing.assert_array_equal(warpline.see(name), warpline.see("square.ply"))


@pytest.mark.parametrize("name", ["a.obj", "a.stl", "text.stl", "a.off", "a.glb"])
def test_triangles_keep_their_order(warpline, name):
    ball = trimesh.creation.icosphere(2, 2.5)
    ball.faces = np.random.default_rng(1).permutation(ball.faces)
    ball.export("ball.ply")
    ball.export(name, file_type="stl_ascii" if name == "text.stl" else None)
    assert (warpline.see(name) == warpline.see("ball.ply")).mean() > 0.995
    assert warpline.info(name)["area"] == pytest.approx(ball.area)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.obj", OBJ[:-5], "line 5: expected at least 3"),
        ("a.obj", CORNERS[:-3], "line 4: expected a number, found the end"),
        ("a.obj", OBJ.replace("1 1 0", "1,5 1 0"), '"1,5"'),
        ("a.obj", OBJ.replace("4\n", "5\n"), "index 5 is out of range"),
        ("a.obj", OBJ.replace("4\n", "-5\n"), "index -5 is out of range"),
        ("a.obj", OBJ.replace("4\n", "0\n"), "index 0 is out of range"),
        ("a.obj", OBJ.replace("4\n", "4/1\n"), "0 texture coordinates"),
        ("a.obj", OBJ.replace("v 1 1", "v1 1"), "not an OBJ statement"),
        ("a.obj", OBJ.encode("utf-16"), "UTF-8"),
        ("a.obj", "", "no vertices"),
        ("a.off", OFF[:-10], "ends before"),
        ("a.off", OFF.replace("4 1 0", "4000000000 1 0"), "ends before"),
        ("a.off", OFF.replace("2 3\n", "2 4\n"), "line 7: index 4"),
        ("a.off", OFF + "3 0 1 2\n", "more rows"),
        ("a.off", "4" + OFF, "three dimensions"),
        ("a.stl", STL[: STL.index("endsolid")], "ends before"),
        ("a.stl", STL.replace("vertex 1 1 0\n", "", 1), "2 vertices"),
        ("a.stl", STL.encode("utf-16"), "UTF-16"),
        ("a.stl", BINARY_STL[:-1], "lists 2 triangles, but it holds 1"),
        ("a.stl", BINARY_STL[:80] + b"\xff\xff\xff\x7f" + BINARY_STL[84:], "holds 2"),
        ("a.gltf", '{"asset": {"version": "2.0"}, "extras": ' + "[" * 100000 + "]" * 100000 + "}", "nests deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_damaged_mesh_is_named(warpline, name, content, named):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    message = warpline.fails("info", name)
    assert name in message
    assert named in message


def test_obj_lines_points_and_long_faces(warpline):
    angles = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    ring = "".join(f"v {np.cos(angle)} {np.sin(angle)} 0\n" for angle in angles)
    Path("a.obj").write_text(ring + "l 1 2 3\np 4 5 6\nf " + " ".join(map(str, range(1, 1001))))
    info = warpline.info("a.obj")
    assert (info["triangles"], info["lines"], info["points"]) == (998, 2, 3)
    assert info["area"] == pytest.approx(np.pi, rel=1e-4)


def voxel_colors(warpline, name):
    warpline("run", "voxelize", "--mesh", name, "--resolution", 16, "--colors", "c.npy", "--materials", "m.npy")
    return np.load("c.npy")[:, :, 0], np.load("m.npy")[:, :, 0]


def test_obj_materials(warpline):
    Path("maps").mkdir()
    quadrants = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]]).repeat(32, 0).repeat(32, 1)
    Image.fromarray(quadrants).save("maps/a map.png")
    Image.fromarray(np.uint8([[255, 0]]).repeat(32, 1)).save("maps/mask.tga")
    library = "newmtl Material #1\nKd 0 0 0\nmap_Kd -clamp on -s 1 1 1 maps\\a map.png\nmap_d maps/mask.tga\n"
    Path("my library.mtl").write_bytes(b"\xef\xbb\xbf" + (library + "newmtl plain\nKD 0.5 0.25 1\n").encode())
    vertices = CORNERS + "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nv 1 3 0\nv -1 3 0\n"
    faces = "usemtl plain\nf 4 3 5\nusemtl Material #1\nf 1/1 2/2 3/3 4/4\nusemtl plain\nf 4 5 6\n"
    Path("a.obj").write_text("mtllib my library.mtl\n" + vertices + faces)

    colors, materials = voxel_colors(warpline, "a.obj")
    np.testing.assert_allclose(
        [colors[1, 6], colors[1, 1], colors[3, 12]], [[1, 0, 0], [0, 0, 1], [0.5, 0.25, 1]], atol=0.01
    )
    assert (materials[1, 1], materials[3, 12]) == (1, 0)
    warpline("run", "render", "--mesh", "a.obj", "--camera", "camera.json", "--size", "32x32", "--ids", "ids.npy")
    ids = np.load("ids.npy")
    assert (ids[18, 18], ids[13, 13], ids[10, 18], ids[5, 13]) == (-1, 2, 0, 3)


def test_vertex_colors_are_srgb(warpline):
    Path("a.obj").write_text(OBJ.replace(" 0\n", " 0 1 0.5 0\n"))
    Path("a.off").write_text(OFF.replace("OFF", "COFF").replace(" 0\n", " 0 255 127.5 0 255\n"))
    for name in ("a.obj", "a.off"):
        np.testing.assert_allclose(voxel_colors(warpline, name)[0][4, 4], [1, 0.21404, 0], atol=1e-4)
    Path("a.obj").write_text(OBJ + "v 0 0 0 255 0 0")
    np.testing.assert_allclose(voxel_colors(warpline, "a.obj")[0][4, 4], 1, atol=1e-4)


def test_files_that_a_mesh_names_are_only_read(warpline):
    os.mkfifo("pipe")
    Path("a.mtl").write_text("newmtl a\nmap_Kd pipe\nmap_d $(touch ran)\n")
    Path("a.obj").write_text("mtllib a.mtl\nmtllib pipe gone.mtl\nusemtl a\n" + OBJ)
    result = warpline.call("run", "render", "--mesh", "a.obj", "--size", "8x8")
    assert result.returncode == 0
    assert result.stderr.count("is missing") == 4
    for uri in ("pipe", "$(touch ran)", "`touch ran`"):
        gltf = Gltf(nodes=[{"mesh": 0}]).square()
        gltf.json["buffers"][0]["uri"] = uri
        assert "not found" in warpline.fails("info", gltf.save())
    assert not Path("ran").exists()


def test_primitives_share_one_long_array(warpline):
    gltf = Gltf(nodes=[{"mesh": 0}])
    points = np.random.default_rng(1).random((300000, 3))
    shared = {"POSITION": gltf.array(points)}
    firsts = range(0, 300000, 100)
    primitives = [{"attributes": shared, "indices": gltf.array(first + np.arange(3), "u4")} for first in firsts]
    gltf.json["meshes"] = [{"primitives": primitives}]
    area = trimesh.triangles.area(np.array([points[first : first + 3] for first in firsts])).sum()
    assert warpline.info(gltf.save())["area"] == pytest.approx(area, rel=1e-5)


def draco_gltf(encoded, vertices):
    extension = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    uri = "data:application/octet-stream;base64," + base64.b64encode(encoded).decode()
    return Gltf(
        extensionsRequired=list(extension),
        buffers=[{"uri": uri, "byteLength": len(encoded)}],
        bufferViews=[{"buffer": 0, "byteLength": len(encoded)}],
        accessors=[
            {"count": vertices, "type": "VEC3", "componentType": 5126},
            {"count": 3, "type": "SCALAR", "componentType": 5125},
        ],
        meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "extensions": extension}]}],
        nodes=[{"mesh": 0}],
    ).save()


def test_draco(warpline):
    ring = trimesh.creation.torus(2, 0.5)
    encoded = DracoPy.encode(ring.vertices, ring.faces, quantization_bits=16)
    info = warpline.info(draco_gltf(encoded, len(ring.vertices)))
    assert (info["triangles"], info["area"]) == (len(ring.faces), pytest.approx(ring.area, rel=1e-3))
    assert "Draco data is damaged" in warpline.fails("info", draco_gltf(encoded[:200], len(ring.vertices)))


def meshopt_gltf(**changes):
    """Indices in meshopt's sequence coding: a header, twice each zigzag difference as a varint, and four zeros."""
    gltf = Gltf(nodes=[{"mesh": 0}], extensionsRequired=["EXT_meshopt_compression"]).square()
    gltf.array([0xD1, 0, 4, 4, 6, 8, 4, 0, 0, 0, 0], "u1")
    settings = {"buffer": 3, "byteLength": 11, "byteStride": 2, "mode": "INDICES", "count": 6} | changes
    gltf.json["bufferViews"][2]["extensions"] = {"EXT_meshopt_compression": settings}
    gltf.json["buffers"][2] = {"byteLength": 12, "extensions": {"EXT_meshopt_compression": {"fallback": True}}}
    return gltf.save()


def test_meshopt(warpline):
    np.testing.assert_array_equal(warpline.see(meshopt_gltf()) >= 0, square_mask())
    assert "damaged" in warpline.fails("info", meshopt_gltf(byteLength=9))
    for wrong in ({"byteStride": 3}, {"count": 2**30}, {"filter": "QUATERNION"}, {"mode": "ODD"}):
        assert "do not agree" in warpline.fails("info", meshopt_gltf(**wrong))


def test_an_obj_far_from_the_origin_keeps_its_precision(warpline):
    far = 1e6 + 0.0123
    corners = np.array(CORNERS.replace("v", "").split(), float).reshape(4, 3) / 100 + far
    Path("far.obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in corners) + "o a\nf 1 2 3\no b\nf 1 3 4")
    camera = CAMERA | {"eye": [far, far, far + 0.04], "target": [far] * 3, "near": 0.001}
    np.testing.assert_array_equal(warpline.see("far.obj", write_json("c.json", camera)) >= 0, square_mask())


def test_sample_files_cut_short_give_errors(warpline, data):
    for name in json.loads((data / "formats/expected.json").read_text())["meshes"]:
        if name.lower().endswith((".glb", ".stl", ".off")):
            whole = (data / "formats" / name).read_bytes()
            Path(name).write_bytes(whole[: len(whole) * 2 // 3])
            assert name in warpline.fails("info", name)

"""PLY and glTF."""

import gzip
import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import CAMERA, SQUARE, Gltf, square_mask, write_json
from PIL import Image


def binary_ply(points, faces, order="<", kind="float"):
    header = f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property {kind} {axis}\n" for axis in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    body = np.asarray(points, order + ("f4" if kind == "float" else "f8")).tobytes()
    return header.encode() + body + b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)


POINTS = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
BINARY = binary_ply(POINTS, [[0, 1, 2, 3]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ply", b"\xef\xbb\xbf" + SQUARE.replace("\n", " \r\n\r\n").encode()),
        ("a.PLY", SQUARE.upper().replace(" ", "\t").strip().encode()),
        ("a.ply", SQUARE.replace("4 0 1", "4\n0 1").encode()),
        ("a.ply", BINARY),
        ("a.ply", binary_ply(POINTS, [[0, 1, 2], [0, 2, 3]], ">", "double")),
        ("a.ply.GZ", gzip.compress(BINARY)),
    ],
    ids=["bom and crlf", "capitals and tabs", "a row on two lines", "binary", "big-endian doubles", "gzipped"],
)
def test_ply_in_any_form(warpline, name, content):
    Path(name).write_bytes(content)
    np.testing.assert_array_equal(warpline.see(name), warpline.see("square.ply"))


def test_doubles_far_from_the_origin_keep_their_precision(warpline):
    far = 1e6 + 0.0123
    Path("far.ply").write_bytes(binary_ply(POINTS / 100 + far, [[0, 1, 2, 3]], kind="double"))
    camera = CAMERA | {"eye": [far, far, far + 0.04], "target": [far] * 3, "near": 0.001}
    np.testing.assert_array_equal(warpline.see("far.ply", write_json("c.json", camera)) >= 0, square_mask())


def test_concave_faces_keep_their_area(warpline):
    generator = np.random.default_rng(1)
    for corners in (4, 5, 9, 40):
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        x, y = generator.uniform(0.1, 1, corners) * np.array([np.cos(angles), np.sin(angles)])
        Path("star.ply").write_bytes(binary_ply(np.stack([x, y, x], 1), [range(corners)]))
        info = warpline.info("star.ply")
        assert info["triangles"] == corners - 2
        assert info["area"] == pytest.approx((x @ np.roll(y, -1) - y @ np.roll(x, -1)) / np.sqrt(2), rel=1e-5)


def test_a_ply_without_faces_is_points(warpline):
    Path("cloud.ply").write_bytes(binary_ply(POINTS + 0.125, []))
    assert (warpline.see("cloud.ply") >= 0).sum() == 4


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.ply", BINARY[:-3], "ends before"),
        ("a.ply", BINARY.replace(b"vertex 4", b"vertex 4000000000"), "ends before"),
        ("a.ply", SQUARE.replace("2 3\n", "2 4\n").encode(), "out of range"),
        ("a.ply", SQUARE.replace("1 1 0", "1 1 0 5").encode(), "row"),
        ("a.ply", SQUARE.replace("1 1 0", "1,5 1 0").encode(), '"1,5"'),
        ("a.ply", (SQUARE + "3 0 1 2\n").encode(), "more rows"),
        ("a.ply", SQUARE.replace("element face", "element\xa0face").encode(), "not plain ASCII"),
        ("a.ply", b"", "'ply'"),
        ("a.ply.gz", gzip.compress(BINARY)[:-12], "gzip"),
        ("a.glb", b"glTF" + bytes(40), "glTF"),
        ("a.fbx", BINARY, ".ply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_mesh_is_named(warpline, name, content, named):
    Path(name).write_bytes(content)
    message = warpline.fails("run", "visibility", "--mesh", name)
    assert name in message
    assert named in message


def test_mutated_files_never_crash(warpline):
    generator = random.Random(1)
    Gltf(nodes=[{"mesh": 0}]).square().save()
    for name, original in (("m.ply", BINARY), ("m.ply", SQUARE.encode()), ("m.gltf", Path("scene.gltf").read_bytes())):
        digits = [i for i, byte in enumerate(original) if chr(byte).isdigit() or byte < 9]
        for _ in range(25):
            mutated = bytearray(original)
            mutated[generator.choice(digits)] = generator.choice(b"0123456789-\xff")
            Path(name).write_bytes(mutated)
            result = warpline.call("run", "render", "--mesh", name, "--size", "16x16", errors="replace")
            assert result.returncode == 0 or "warpline: error: " + name in result.stderr, result.stderr


def test_gltf_hierarchy_mirroring_and_order(warpline):
    nodes = [{"children": [2, 1], "translation": [0, 2, 0]}, {"mesh": 0, "translation": [2, 0, 0], "scale": [-1, 1, 1]}]
    nodes.append({"mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -2, 0, 0, 1]})
    scene = Gltf(nodes=nodes, scenes=[{"nodes": [0]}]).square().save()
    ids = warpline.see(scene, flags=("--cull", "back"))
    np.testing.assert_array_equal(ids // 2, square_mask(4, 4) + 2 * square_mask(20, 4) - 1)
    info = warpline.info(scene)
    assert (info["triangles"], info["area"], info["bbox_min"], info["bbox_max"]) == (4, 8, [-3, 1, 0], [3, 3, 0])


@pytest.mark.parametrize(
    ("interpolation", "values", "x"),
    [("LINEAR", [0, 4], 1), ("STEP", [-1, 4], -1), ("CUBICSPLINE", [0, 0, 4, -4, 3.2, 0], 2)],
)
def test_gltf_animation_moves_meshes_and_cameras(warpline, interpolation, values, x):
    for node, left in ((0, 12 + 4 * x), (1, 12 - 4 * x)):
        lens = {"type": "perspective", "perspective": {"yfov": np.pi / 2, "znear": 0.1}}
        gltf = Gltf(nodes=[{"mesh": 0}, {"children": [2]}, {"camera": 0, "translation": [0, 0, 4]}], cameras=[lens])
        sampler = {"input": gltf.array([1, 3]), "output": gltf.array([[value, 0, 0] for value in values])}
        channel = {"sampler": 0, "target": {"node": node, "path": "translation"}}
        gltf.json["animations"] = [{"samplers": [sampler | {"interpolation": interpolation}], "channels": [channel]}]
        camera = write_json("c.json", {"scene_camera": 0})
        ids = warpline.see(gltf.square().save(), camera, pipeline="render", flags=("--time", 1.5))
        np.testing.assert_array_equal(ids >= 0, square_mask(left))


def test_gltf_textures_masks_and_blending(warpline):
    Image.fromarray(np.array([[[255, 0, 0, 255], [0, 255, 0, 64]], [[0, 0, 255, 255]] * 2], np.uint8)).save("t.png")
    material = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "extensions": {"KHR_materials_unlit": {}}}
    textures = {
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"magFilter": 9728}],
        "images": [{"uri": "t.png"}],
    }
    for mode, alpha in (("OPAQUE", 1), ("MASK", 0), ("BLEND", 64 / 255)):
        gltf = Gltf(nodes=[{"mesh": 0}], materials=[material | {"alphaMode": mode}], **textures)
        scene = gltf.square(material=0).save()
        color = warpline.see(scene, port="output", pipeline="render", flags=("--background", "0,0,0,0"))
        expected = [[1, 0, 0, 1], [0, alpha, 0, alpha], [0, 0, 1, 1]]
        np.testing.assert_allclose(color[[13, 13, 18], [13, 18, 13]], expected, atol=1e-6)
        np.testing.assert_array_equal(warpline.see(scene) >= 0, square_mask())
    Path("t.png").unlink()
    result = warpline.call("run", "render", "--mesh", scene, "--size", "8x8")
    assert (result.returncode, "warning" in result.stderr, "t.png" in result.stderr) == (0, True, True)


def test_wrong_gltf_is_named(warpline):
    def message(gltf):
        return warpline.fails("info", gltf.save())

    assert "EXT_odd" in message(Gltf(nodes=[{"mesh": 0}], extensionsRequired=["EXT_odd"]).square())
    assert "twice" in message(Gltf(nodes=[{"children": [0]}], scenes=[{"nodes": [0]}]))
    assert "no mesh 3" in message(Gltf(nodes=[{"mesh": 3}]))
    gltf = Gltf(nodes=[{"mesh": 0}])
    assert "out of range" in message(gltf.square(indices=gltf.array([0, 1, 4], "u1")))
    gltf.json["accessors"][1]["count"] = 5
    assert "past the end" in message(gltf)


def test_sample_files_give_the_values_of_other_readers(warpline, data):
    meshes = json.loads((data / "formats/expected.json").read_text())["meshes"]
    assert len(meshes) > 30
    for name in meshes:
        info, expected = warpline.info(data / "formats" / name), meshes[name]
        box = expected["bbox_min"] + expected["bbox_max"]
        assert info["triangles"] == expected["triangles"], name
        assert info["area"] == pytest.approx(expected["area"], rel=1e-4), name
        assert info["bbox_min"] + info["bbox_max"] == pytest.approx(box, abs=1e-5 * np.abs(box).max()), name

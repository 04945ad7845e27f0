"""Pipeline and camera files."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import CAMERA, square_mask, write_json


def pipeline(draw=(), **sections):
    nodes = {
        "scene": {"pass": "load_mesh", "path": "square.ply"},
        "view": {"pass": "camera", **CAMERA},
        "draw": {"pass": "rasterize", "mesh": "@scene", "camera": "@view", "size": "32x32", **dict(draw)},
        "save": {"pass": "save", "data": "@draw.ids", "path": "out.npy"},
    }
    return {"version": 1, **sections, "nodes": nodes | sections.get("nodes", {})}


def test_a_file_as_people_save_it(warpline):
    text = "// A comment\n\n" + json.dumps(pipeline({"cull": "BACK", "size": "32X32"}), indent=2) + " /* another */\n"
    Path("p.json").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    warpline("run", "p.json")
    np.testing.assert_array_equal(np.load("out.npy") >= 0, square_mask())


def test_paths_are_relative_to_their_file_and_flags_to_the_shell(warpline):
    Path("sub").mkdir()
    scene = {"pass": "load_mesh", "path": "$mesh"}
    write_json("sub/p.json", pipeline(params={"mesh": "../square.ply"}, nodes={"scene": scene}))
    assert warpline("run", "sub/p.json") == "wrote sub/out.npy\n"
    assert warpline("run", "sub/p.json", "--mesh", "square.ply") == "wrote sub/out.npy\n"


def test_a_pipeline_as_a_node_writes_nothing_of_its_own(warpline):
    inner = {"pipeline": "visibility", "mesh": "square.ply", "camera": "camera.json", "size": "$size"}
    nodes = {"inner": inner, "save": {"pass": "save", "data": "@inner.depth", "path": "out.npy"}}
    write_json("p.json", {"version": 1, "params": {"size": "8x8"}, "nodes": nodes})
    assert warpline("run", "p.json", "--size", "32x32", "--set", "inner/draw.scissor=0,0,32,16") == "wrote out.npy\n"
    assert (np.load("out.npy") > 0).sum() == 32


@pytest.mark.parametrize(
    ("broken", "named"),
    [
        (pipeline({"sise": "9x9"}), "no key 'sise'; did you mean 'size'"),
        (pipeline({"samples": "4"}), "nodes.draw.samples: expected a whole number"),
        (pipeline({"samples": 2.5}), "nodes.draw.samples"),
        (pipeline({"lit": 1}), "nodes.draw.lit"),
        (pipeline({"size": "@scene"}), "nodes.draw.size: expected a value"),
        (pipeline({"size": {"width": 9}}), "nodes.draw.size"),
        (pipeline({"size": "$sise"}, params={"size": "9x9"}), "did you mean 'size'"),
        (pipeline({"mesh": "scene"}), "nodes.draw.mesh: expected an edge"),
        (pipeline({"mesh": "@view"}), "expected mesh, but '@view' gives camera"),
        (pipeline({"mesh": "@scenes"}), "did you mean 'scene'"),
        (pipeline({"mesh": ["@scene", "@scene"]}), "expected one edge"),
        (pipeline({"mesh": "@save"}), "'save' has no outputs"),
        (pipeline({"pass": "rasterise"}), "did you mean 'rasterize'"),
        (pipeline(params={"unused": 1}), "params.unused: nothing reads"),
        (pipeline(node={}), "did you mean 'nodes'"),
        (pipeline(outputs={"ids": "@draw.id"}), "outputs.ids"),
        (pipeline(version=2), "reads version 1"),
        (pipeline(nodes={"scene": {"pass": "place", "mesh": "@scene"}}), "cycle"),
        (pipeline(nodes={"self": {"pipeline": "p.json"}}), "includes itself"),
        (pipeline(nodes={"inner": {"pipeline": "shade", "mesh": "@scene", "sise": 1}}), "no parameter 'sise'"),
        (pipeline(nodes={"view": {"pass": "camera", **CAMERA, "near": 200}}), "'near' must be less than 'far'"),
        (pipeline(nodes={"odd": 3}), "nodes.odd"),
        ([], "expected an object"),
    ],
)
def test_a_wrong_pipeline_is_named(warpline, broken, named):
    for command in ("check", "run"):
        message = warpline.fails(command, write_json("p.json", broken))
        assert named in message
        assert "p.json" in message


@pytest.mark.parametrize(
    ("text", "named"),
    [('{"version": 1,\n"nodes": {', "line 2"), ('{"version": 1, "version": 1}', "twice"), ("[" * 100000, "deeper")],
    ids=["cut short", "repeated key", "deep"],
)
def test_wrong_json_is_named(warpline, text, named):
    Path("p.json").write_text(text)
    assert named in warpline.fails("check", "p.json")


def test_a_scene_of_several_moving_meshes(warpline):
    shifts = np.stack([np.eye(4)] * 2)
    shifts[:, 1, 3] = [3, -3]
    nodes = {
        "moving": {"pass": "place", "mesh": "@scene", "translate": [-1, 0, 0], "velocity": [-1, 0, 0]},
        "pair": {
            "pass": "place",
            "mesh": "@scene",
            "scale": 0.5,
            "rotate_deg": [0, 0, 90],
            "matrices": shifts.tolist(),
        },
        "all": {"pass": "merge", "meshes": ["@moving", "@pair"]},
    }
    write_json("p.json", pipeline({"mesh": "@all", "time": 2}, nodes=nodes))
    warpline("run", "p.json", "--dump", "draw.instances=i.npy")
    expected = square_mask(0, 12) + 2 * square_mask(14, 2, 4) + 3 * square_mask(14, 26, 4) - 1
    np.testing.assert_array_equal(np.load("i.npy"), expected)


def test_colours_from_a_file_blend_in_order(warpline):
    np.save("colors.npy", np.array([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0]]))
    nodes = {
        "two": {"pass": "merge", "meshes": ["@scene", "@scene"]},
        "colors": {"pass": "load_array", "path": "colors.npy"},
    }
    draw = {"pass": "draw", "mesh": "@two", "colors": "@colors", "alpha": 0.5, "depth_test": "always"}
    warpline("run", write_json("p.json", pipeline(draw, nodes=nodes)), "--dump", "draw=c.npy")
    np.testing.assert_allclose(np.load("c.npy")[16, 16], [0.25, 0.5, 0, 0.75])
    np.save("colors.npy", np.zeros((3, 3)))
    assert "(4, 3 or 4)" in warpline.fails("run", "p.json", "--dump", "draw=d.npy")


VIEW = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -4], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    "camera",
    [
        {"eye": [0, 0, 4], "target": [0, 0, 0], "vfov_deg": 90},
        {"eye": [0, 0, 4], "target": [0, 0, 0], "ortho_height": 8},
        {"view": VIEW, "projection": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -11 / 9, -20 / 9], [0, 0, -1, 0]]},
        {"view": VIEW, "projection": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, -2], [0, 0, -1, 0]]},
        {"extrinsics": [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 4]], "intrinsics": [16, 16, 15.5, 15.5]},
        {"other": {"orbit": 2}, "square": CAMERA | {"triangles": 2}},
    ],
    ids=["look-at", "orthographic", "matrices", "infinite", "opencv", "named as the mesh"],
)
def test_every_kind_of_camera_sees_the_same_square(warpline, camera):
    depth = warpline.see("square.ply", write_json("c.json", camera), "depth")
    np.testing.assert_allclose(depth, 4 * square_mask(), rtol=1e-6)


def test_lists_names_and_orbits_of_cameras(warpline):
    write_json("c.json", {"both": [CAMERA, CAMERA | {"eye": [0, 0, 8]}], "round": CAMERA | {"orbit": 4}})
    assert (warpline.see("square.ply", "c.json#both") >= 0).sum(axis=(1, 2)).tolist() == [64, 16]
    ids = warpline.see("square.ply", "c.json#round", flags=("--cull", "back"))
    assert (ids >= 0).sum(axis=(1, 2)).tolist() == [64, 0, 0, 0]
    assert "both, round" in warpline.fails("run", "visibility", "--mesh", "square.ply", "--camera", "c.json")


@pytest.mark.parametrize("size", ["40x200", "200x40"])
def test_without_a_camera_the_whole_mesh_is_seen(warpline, size):
    warpline("run", "visibility", "--mesh", "square.ply", "--size", size)
    seen = np.load("ids.npy") >= 0
    assert seen.sum() == seen[1:-1, 1:-1].sum() > 400


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"vfov": 3}, "did you mean 'vfov_deg'"),
        ({"eye": [0, 0]}, "eye"),
        ({"up": [0, 0, 1]}, "'up'"),
        ({"target": [0, 0, 4]}, "same point"),
        ({"near": 0}, "'near'"),
        ({"vfov_deg": 180}, "vfov_deg"),
        ({"ortho_height": 2}, "only one"),
    ],
)
def test_a_wrong_camera_is_named(warpline, change, named):
    message = warpline.fails("run", "render", "--mesh", "square.ply", "--camera", write_json("c.json", CAMERA | change))
    assert named in message
    assert "c.json" in message

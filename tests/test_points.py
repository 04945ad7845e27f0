"""Point-based global illumination against form factors, path tracing and sums in NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import write_json
from helpers import courtyard, rms
from solids import ball_form_factor, floor_points, floor_under, tube


def surfels(count, mesh="@scene", **keys):
    return {"surfels": {"pass": "surfels", "mesh": mesh, "count": count, **keys}}


def gather(method="indirect", **keys):
    fixed = {"pass": "point_gather", "surfels": "@surfels", "gbuffer": "@gbuffer", "method": method}
    return fixed | {"step": 1, "blur": 0} | keys


def room(size="5x3", **material):
    """A tilted box, seen from inside, with the sun on its outside."""
    return {
        "box": {"pass": "shape", "kind": "box", "detail": 1},
        "walls": {"pass": "material", "mesh": "@box", **material},
        "room": {"pass": "place", "mesh": "@walls", "rotate_deg": [20, 35, 10]},
        "sun": {"pass": "light", "direction": [-1, -2, -1], "intensity": 100},
        "scene": {"pass": "merge", "meshes": ["@room", "@sun"]},
        "view": {"pass": "camera", "eye": [0.2, 0, 0.5], "target": [0, 0, 0], "vfov_deg": 90, "near": 0.1, "far": 9},
        "gbuffer": {"pass": "gbuffer", "mesh": "@scene", "camera": "@view", "size": size},
    }


def mean_error(found, truth):
    return np.abs(found - truth).mean() / truth.mean()


def square_form_factor(side):
    """Of the square at a height of 2, from each point of the floor: four rectangles with a corner overhead."""

    def corner(x, z):
        return sum(a / np.hypot(a, 2) * np.arctan(b / np.hypot(a, 2)) for a, b in ((x, z), (z, x))) / (2 * np.pi)

    x, z = floor_points(side)
    return corner(1 - x, 1 - z) + corner(1 + x, 1 - z) + corner(1 - x, 1 + z) + corner(1 + x, 1 + z)


def test_surfels_cover_the_mesh_evenly_in_morton_order_and_are_lit(render):
    nodes = floor_under("box", {"direction": [0, -1, 0], "intensity": np.pi}, color=[0.5, 0.25, 1])
    rows = render(nodes | surfels(30000), "surfels.list")
    position, area, front, back = rows[:, :3], rows[:, 6], rows[:, 7:10], rows[:, 10:]
    assert len(rows) == 30000
    assert area.sum(dtype="f8") == pytest.approx(64 + 24, rel=1e-4)
    floor = position[:, 1] < 1e-3
    np.testing.assert_allclose(np.abs(position[~floor] - [0, 2, 0]).max(1), 1, atol=1e-3)
    assert area[floor].max() < 1.01 * area[floor].min()
    squares = np.histogram2d(*position[floor].T[::2], bins=4, range=[(-4, 4)] * 2, weights=area[floor])[0]
    np.testing.assert_allclose(squares, 4, rtol=0.03)
    assert np.linalg.norm(np.diff(position, axis=0), axis=1).mean() < 3 * np.sqrt(area.mean())

    from_middle = np.abs(position[:, ::2]).max(1)
    np.testing.assert_allclose(front[floor & (from_middle > 1.01)], 0.8, rtol=0.004)
    assert np.allclose(front[position[:, 1] > 2.999], [0.5, 0.25, 1], atol=0.004)
    assert not front[floor & (from_middle < 0.99)].any()
    assert not back.any()


@pytest.mark.parametrize("offset", [(0, 0, 0), (1e7, -2e7, 3e7)], ids=["near", "far"])
def test_a_ball_hides_its_form_factor_and_gives_that_much_light(render, offset):
    nodes = floor_under("sphere", offset=offset, color=[0, 0, 0], emissive=[3, 2, 0]) | surfels(1000)
    nodes["shape"]["detail"] = 12
    nodes |= {"open": gather("occlusion", cube=32), "near": gather("occlusion", cube=4, radius=0.9)}
    open_share, near, light = render(nodes | {"lit": gather(sky=[0, 0, 1])}, "open", "near", "lit")
    hidden = ball_form_factor()
    assert mean_error(1 - open_share, hidden) < 0.05
    assert (near == 1).all()
    assert mean_error(light[..., :2], hidden[..., None] * [3, 2]) < 0.05
    assert rms(light[..., 2], 1 - hidden) < 0.012


@pytest.mark.parametrize("source", ["emitter", "reflector"])
def test_a_square_gives_its_form_factor(render, source):
    # The floor is too small to stop this light, and the square's back is what faces it.
    light = {"direction": [-4, 1, 0], "intensity": np.pi * np.sqrt(17) * (source == "reflector")}
    material = {"color": [1, 1, 1]} if source == "reflector" else {"emissive": [1, 1, 1]}
    nodes = floor_under("plane", light, size="8x8", **material) | surfels(5000)
    found = render(nodes | {"lit": gather(cube=40)}, "lit")
    assert mean_error(found[..., 0], square_form_factor(8)) < (0.01 if source == "emitter" else 0.05)


def test_a_bulb_that_is_smaller_than_a_pixel_of_the_cube_gives_all_its_light(render):
    nodes = floor_under("sphere", color=[0, 0, 0], emissive=[2500] * 3) | surfels(1000)
    nodes["shape"]["detail"], nodes["cover"]["scale"] = 12, 0.02
    assert mean_error(render(nodes | {"lit": gather(cube=8)}, "lit")[..., 0], ball_form_factor()) < 0.04


def test_no_light_leaks_into_a_closed_room(render):
    nodes = room("17x11") | surfels(4000) | {"lit": gather(sky=[9, 9, 9], cube=12), "open": gather("occlusion", cube=7)}
    light, open_share = render(nodes, "lit", "open")
    assert open_share.max() == 0
    assert light[..., :3].mean() < 0.003 * 100 / np.pi


def test_a_tube_of_slivers_is_closed_inside_and_open_outside(render):
    nodes = surfels(20000) | {"open": gather("occlusion", cube=8)}
    assert render(nodes | tube("5x5", [0, 0, 0]), "open").max() == 0
    outside, depth = render(nodes | tube("13x13", [1.5, 0, 2]), "open", "gbuffer.depth")
    assert (depth > 0).sum() > 20
    assert outside[depth > 0].mean() > 0.97


def test_bounces_in_a_glowing_room_add_up_as_a_series(render):
    nodes = room(color=[0.5, 0.25, 0], emissive=[1, 1, 1]) | surfels(200)
    nodes["sun"]["intensity"] = 0
    found = render(nodes | {"lit": gather(bounces=3, bounce_cube=4)}, "lit")
    np.testing.assert_allclose(found.mean((0, 1)), [1.75, 1.3125, 1, 1], rtol=0.02)


@pytest.mark.large
def test_a_cornell_box_is_within_5_percent_of_path_tracing(render):
    view = {"gbuffer": "@box.gbuffer", "bounces": 3}
    nodes = {"box": {"pipeline": "cornell_box", "size": "23x22"}} | surfels(2000, "@box.mesh")
    nodes["truth"] = {"pass": "ray_cast", "mesh": "@box.mesh", "effect": "indirect", "rays": 512, **view}
    nodes |= {"lit": gather(cube=32, **view), "direct": gather(cube=4, **view | {"bounces": 1})}
    truth, found, direct = (image[..., :3] for image in render(nodes, "truth", "lit", "direct"))
    assert mean_error(found, truth) < 0.05
    assert mean_error(direct, truth) > 0.25


@pytest.mark.large
def test_the_sheet_has_small_errors(render):
    figures = render.sheet("points_sheet", "--size=16x9", "--surfels=40000", "--rays=256", "--step=1", "--blur=0")
    assert figures["Cube of 12"]["rms_error"] < 0.15 * figures["Sky alone"]["rms_error"]


def test_occlusion_honours_masks_and_thin_things(render):
    nodes = courtyard("19x11") | surfels(40000, "@stage.mesh") | {"open": gather("occlusion")}
    nodes["truth"] = {"pass": "ray_cast", "gbuffer": "@gbuffer", "mesh": "@stage.mesh", "rays": 128}
    found, truth = render(nodes, "open", "truth")
    assert rms(found, truth) < 0.03 < 0.1 * rms(1, truth)


def test_out_of_core_gives_the_same_bytes_within_its_budget(render):
    nodes = courtyard("9x5") | surfels(40000, "@stage.mesh") | {"whole": gather(cube=8), "skin": gather("subsurface")}
    nodes["paged_surfels"] = nodes["surfels"] | {"budget_mb": 0.4}
    nodes |= {f"paged_{name}": nodes[name] | {"surfels": "@paged_surfels"} for name in ("whole", "skin")}
    nodes["sheet"] = {"pass": "sheet", "images": ["@whole", "@paged_whole"], "report": "$report"}
    write_json("both.json", {"version": 1, "params": {"report": None}, "nodes": nodes})
    dumps = [f"--dump={name}={name}.npy" for name in ("whole", "skin", "paged_whole", "paged_skin")]
    render.warpline("run", "both.json", "--device", render.device, "--report=report.json", *dumps)
    for name in ("whole", "skin"):
        assert np.load(f"{name}.npy")[..., :3].mean() > 0.02
        assert Path(f"{name}.npy").read_bytes() == Path(f"paged_{name}.npy").read_bytes()
    whole, paged = (method["scratch_bytes"] for method in json.loads(Path("report.json").read_text())["methods"])
    assert paged <= 0.4 * 2**20 < whole / 10


def test_bounces_are_the_same_out_of_core(render):
    nodes = room(emissive=[1, 2, 3]) | surfels(300) | {"lit": gather(bounces=2, bounce_cube=4)}
    whole = render(nodes, "lit")
    np.testing.assert_array_equal(render(nodes | surfels(300, budget_mb=0.2), "lit"), whole)


def test_subsurface_scattering_is_the_sum_of_dipoles(render):
    paths, albedo, ior = np.array([0.3, 0.15, 0.08]), 0.9, 1.4
    nodes = floor_under("plane", {"direction": [0, -1, 0], "intensity": np.pi}) | surfels(30000)
    nodes["skin"] = gather("subsurface", free_path=paths.tolist(), albedo=albedo, ior=ior)
    found, rows = render(nodes, "skin", "surfels.list")

    reflected = -1.44 / ior**2 + 0.71 / ior + 0.668 + 0.0636 * ior
    extinction = np.sqrt(3 * (1 - albedo)) / paths
    depths = paths, paths * (1 + 4 / 3 * (1 + reflected) / (1 - reflected))
    x, z = floor_points()
    squared = np.square(rows[:, :3] - np.stack([x[7], 0 * x[7], z[7]], 1)[:, None]).sum(-1, keepdims=True)
    profile = sum(
        z * (1 + extinction * d) * np.exp(-extinction * d) / d**3 for z in depths for d in [np.sqrt(squared + z * z)]
    ) / (2 * np.pi * sum(np.exp(-extinction * z) for z in depths))
    expected = (profile * rows[:, 6:7] * (rows[:, 7:10] + rows[:, 10:])).sum(1)
    np.testing.assert_allclose(found[7, :, :3], expected, atol=0.025)
    assert found[0, 0, 2] == pytest.approx(0.8, rel=0.03), "an evenly lit plane keeps its colour"
    assert found[7, 5, 0] > 2 * found[7, 5, 2] > 0, "red goes furthest into the shadow"


def test_many_surfels_in_one_place_need_more_clusters_than_there_was_room_for(render):
    nodes = floor_under("plane", size="4x4") | surfels(1) | {"open": gather("occlusion", cube=48)}
    nodes["shape"]["detail"], nodes["floor"]["scale"] = 3, 100
    nodes["cover"] |= {"copies": [5, 1, 1], "spacing": [0, 0, 0]}
    assert mean_error(1 - render(nodes, "open"), square_form_factor(4)) < 0.05


def test_one_pixel_an_empty_scene_and_the_sky(render):
    nodes = room("1x1") | surfels(10, "@sun") | {"lit": gather(step=5, blur=9, sky=[1, 2, 3], bounces=2)}
    nodes["nothing"] = nodes["gbuffer"] | {"mesh": "@sun", "size": "3x2"}
    nodes |= {"unlit": gather(gbuffer="@nothing", step=2), "open": gather("occlusion", gbuffer="@nothing")}
    light, unlit, open_share, skin = render(nodes | {"skin": gather("subsurface")}, "lit", "unlit", "open", "skin")
    np.testing.assert_allclose(light, [[[1, 2, 3, 1]]], rtol=1e-5)
    np.testing.assert_array_equal(skin, [[[0, 0, 0, 1]]])
    assert not unlit.any()
    assert (open_share == 1).all()


def test_bad_input_is_named(render):
    nodes = room() | {"lit": gather()}
    assert "'budget_mb' must hold" in render.fails(nodes | surfels(10**6, budget_mb=1), "lit")
    assert "'free_path'" in render.fails(nodes | surfels(9) | {"lit": gather(free_path=[1, 0, 1])}, "lit")

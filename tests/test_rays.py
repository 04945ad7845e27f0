"""The G-buffer, and the rays that give the ground truths, against the rasterizer and closed forms."""

import numpy as np
import pytest
from helpers import array_node, courtyard, rms
from solids import TUBE_AXES, ball_form_factor, floor_points, floor_under, tube

EARLIER = {"pass": "camera", "eye": [1, 2.3, 7.4], "target": [0, 1, -1], "vfov_deg": 45, "near": 0.1, "far": 50}


def cast(effect, mesh="@stage.mesh", **keys):
    return {"pass": "ray_cast", "gbuffer": "@gbuffer", "mesh": mesh, "effect": effect, **keys}


@pytest.mark.parametrize(
    "lens",
    [{"vfov_deg": 50}, {"ortho_height": 9}, {"intrinsics": [70, 6, 40, 0, 60, 20, 0, 0, 1]}],
    ids=["perspective", "orthographic", "skewed"],
)
def test_rays_see_what_the_rasterizer_draws(render, lens):
    nodes = courtyard("97x55") | {
        "view": {"pass": "camera", "eye": [3, 9, 12], "target": [0, 1, 0], "near": 0.1, **lens}
    }
    nodes["view"]["far"] = 99
    nodes["gbuffer"] |= {"camera": "@view", "time": 0.1}
    drawn, seen = render(nodes | {"rays": cast("depth")}, "gbuffer.depth", "rays")
    assert (drawn > 0).mean() > 0.3
    assert np.isclose(seen, drawn, rtol=1e-3).mean() > 0.99


def test_slanting_slivers_are_all_hit(render):
    seen = render(tube("40x40", [0, 0, 0]) | {"seen": cast("depth", "@scene")}, "seen")
    rows, columns = (np.mgrid[:40, :40] - 19.5) * np.sqrt(3) / 20
    rays = np.dstack([columns, -rows, -np.ones_like(rows)])
    along, across, up = TUBE_AXES
    to_side, to_end = 1 / np.hypot(rays @ across, rays @ up), 2 / abs(rays @ along)
    assert 0.05 < (to_end < to_side).mean() < 0.95
    np.testing.assert_allclose(seen, np.minimum(to_side, to_end), rtol=1e-4)


def test_a_gbuffer_holds_the_rasterizers_outputs(render):
    nodes = courtyard("97x55")
    nodes["before"] = EARLIER
    nodes["gbuffer"] |= {"previous_camera": "@before"}
    nodes["draw"] = nodes["gbuffer"] | {"pass": "rasterize", "select": "opaque", "lit": False}
    ports = ("depth", "normal", "motion")
    *ours, color = render(nodes, *[f"gbuffer.{port}" for port in ports], "gbuffer.base_color")
    depth, normal, motion, unlit = render(nodes, *[f"draw.{port}" for port in ports], "draw.color")
    covered = depth > 0
    np.testing.assert_allclose(ours[0], depth, rtol=1e-5)
    np.testing.assert_allclose(np.abs((ours[1] * normal).sum(-1)), covered, atol=1e-4)
    np.testing.assert_allclose(ours[2][covered], motion[covered], atol=0.02)
    assert rms(color, unlit[..., :3]) < 1e-3
    assert np.abs(ours[2][~covered]).max() > 0.5, "the sky turns with the camera"


def test_a_gbuffer_from_depth_finds_normals_and_motion(render):
    nodes = courtyard("160x90")
    nodes["before"] = EARLIER
    nodes["gbuffer"] |= {"previous_camera": "@before", "frame_time": 0}
    nodes["made"] = {
        "pass": "gbuffer_from_images",
        "depth": "@gbuffer.depth",
        "camera": "@stage.camera",
        "previous_camera": "@before",
    }
    normal, motion, found, moved = render(nodes, "gbuffer.normal", "gbuffer.motion", "made.normal", "made.motion")
    assert ((normal * found).sum(-1) > 0.98)[normal.any(-1)].mean() > 0.88
    np.testing.assert_allclose(moved, motion, atol=0.02)


@pytest.mark.parametrize("offset", [(0, 0, 0), (1e7, -2e7, 3e7)], ids=["near", "far"])
def test_a_ball_hides_its_form_factor_and_gives_that_much_light(render, offset):
    nodes = floor_under("sphere", offset=offset, color=[0, 0, 0], emissive=[3, 2, 1])
    nodes["open"] = cast("occlusion", "@scene", rays=256)
    nodes["near"] = cast("occlusion", "@scene", rays=16, radius=0.9)
    nodes["light_in"] = cast("indirect", "@scene", rays=256, sky=[0, 0, 1])
    open_share, near, light = render(nodes, "open", "near", "light_in")
    hidden = ball_form_factor()
    assert rms(open_share, 1 - hidden) < 0.008
    assert (near == 1).all()
    assert rms(light[..., :3], hidden[..., None] * [3, 2, 0] + [0, 0, 1]) < 0.025
    assert light[..., 0].mean() == pytest.approx(3 * hidden.mean(), rel=0.015)


def test_bounces_in_a_glowing_room_add_up_as_a_series(render):
    nodes = {
        "box": {"pass": "shape", "kind": "box", "detail": 2},
        "room": {"pass": "material", "mesh": "@box", "color": [0.5, 0.25, 0], "emissive": [1, 1, 1]},
        "view": {"pass": "camera", "eye": [0.2, 0, 0.5], "target": [0, 0, 0], "vfov_deg": 90, "near": 0.1, "far": 9},
        "gbuffer": {"pass": "gbuffer", "mesh": "@room", "camera": "@view", "size": "9x7"},
        "light": cast("indirect", "@room", bounces=3, rays=128),
    }
    np.testing.assert_allclose(render(nodes, "light").mean((0, 1)), [1.75, 1.3125, 1, 1], rtol=0.02)


def test_a_squares_shadow_is_hard_soft_or_tinted(render):
    x, z = floor_points(32)
    nodes = floor_under("plane", {"kind": "point", "position": [0, 6, 0]}, size="32x32")
    hard, soft = render(
        nodes | {"hard": cast("shadow", "@scene"), "soft": cast("shadow", "@scene", light_size=0.6, rays=128)},
        "hard",
        "soft",
    )
    np.testing.assert_array_equal(hard, np.maximum(abs(x), abs(z)) > 1.5)
    # The part of a disc beyond a chord.
    chord = np.clip((1.5 - abs(x[16])) / 0.3, -1, 1)
    np.testing.assert_allclose(soft[16], (np.arccos(chord) - chord * np.sqrt(1 - chord**2)) / np.pi, atol=0.05)

    nodes = floor_under("plane", {"direction": [0, -1, 0]}, color=[1, 0.5, 0, 0.5], alpha_mode="blend")
    ignored, tinted = render(
        nodes | {"a": cast("shadow", "@scene"), "b": cast("shadow", "@scene", translucent=True)}, "a", "b"
    )
    assert (ignored == 1).all()
    np.testing.assert_allclose(tinted[[6, 0], 7], [[0.5, 0.375, 0.25], [1, 1, 1]], atol=1e-6)


def test_a_mirror_shows_what_is_over_it(render):
    nodes = floor_under("plane", color=[0.2, 0.4, 0.6], unlit=True)
    x, z = floor_points()
    expected = (np.maximum(abs(x), abs(z)) < 1)[..., None] * [0.2, 0.4, 0.6, 1]
    np.testing.assert_allclose(render(nodes | {"rays": cast("reflection", "@scene")}, "rays"), expected, atol=1e-6)


def test_bad_input_is_named(render):
    assert "'light' is 3" in render.fails(courtyard("8x8") | {"rays": cast("shadow", light=3)}, "rays")
    nodes = courtyard("8x8") | array_node("normals", np.ones((4, 4, 3)))
    nodes["made"] = {
        "pass": "gbuffer_from_images",
        "depth": "@gbuffer.depth",
        "camera": "@stage.camera",
        "normal": "@normals",
    }
    assert "'normal' must be 8x8, and is 4x4" in render.fails(nodes, "made.normal")

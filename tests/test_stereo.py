"""The second eye by reprojection, against drawing it; and subsampled chroma, against the full-rate filter."""

import numpy as np
import pytest
from helpers import array_node, courtyard
from reliefs import relief
from scipy import ndimage

METHODS = ("stretch", "mirror", "unfilled", "gather")
LUMINANCE = [0.2126, 0.7152, 0.0722]


def pair(depth, image, separation, **eye):
    """A surface at distance d moves by -40 * separation / d pixels."""
    nodes = relief(depth, intrinsics=[40, 40, 0, 0]) | array_node("image", image)
    nodes["eye"] = nodes["camera"] | {"eye": [separation, 0, 0], "target": [separation, 0, -1]} | eye
    stereo = {"pass": "reproject_stereo", "gbuffer": "@gbuffer", "image": "@image", "camera": "@eye"}
    return nodes | {method: stereo | {"method": method} for method in METHODS}


def test_reprojection_is_near_the_second_view(render):
    figures = render.sheet("stereo_sheet", "--size=192x108", "--separation=0.6")
    errors = {label: method["rms_error"] for label, method in figures.items()}
    for label, share in {"Stretch": 0.65, "Mirror": 0.65, "Gather": 0.85}.items():
        assert errors[label] < share * min(errors["First eye (the input)"], errors["Unfilled"]), errors


@pytest.mark.parametrize("side", [1, -1])
def test_a_post_hides_the_wall_and_uncovers_it(render, side):
    x = np.arange(24)
    depth, image = np.where((x >= 10) & (x < 14), 10, 40), x + 1
    nodes = pair(np.tile(depth[::side], (2, 1)), np.tile(image[::side], (2, 1)), side)
    stretch, mirror, unfilled, holes, both = render(nodes, *METHODS[:3], "mirror.holes", "mirror.anaglyph")
    before, after = [2, 3, 4, 5, 6, 7, 11, 12, 13, 14], list(range(15, 25))
    for result, hole, edge in (stretch, [15] * 3, 24), (mirror, [17, 16, 15], 24), (unfilled, [0] * 3, 0):
        np.testing.assert_allclose(result[1, ::side, 0], [*before, *hole, *after, edge], atol=1e-3)
    np.testing.assert_array_equal(holes, unfilled[..., 3] == 0)
    left, right = (image[::side], mirror[0, :, 0])[::side]
    np.testing.assert_allclose(both[0, :, :3], np.stack([left, right, right], axis=1))


@pytest.mark.parametrize("start", [0, 8182], ids=["short row", "across two pieces of a long row"])
def test_a_hole_between_bars_is_filled_with_the_wall(render, start):
    bars = np.tile(np.isin(np.arange(start + 40) - start, [10, 11, 13, 14, 16, 17]), (2, 1))
    for result in render(pair(np.where(bars, 5, 40), bars, 1), "stretch", "mirror"):
        np.testing.assert_array_equal(result[:, :-8, 0], bars[:, 8:])


def test_a_slanted_wall_stretches_without_cracks(render):
    x = np.arange(40.0)
    nodes = pair(np.tile(40 / (14.3 - 0.3 * x), (2, 1)), np.tile(x, (2, 1)), 1)
    unfilled, gather = render(nodes, "unfilled", "gather")
    np.testing.assert_allclose(unfilled[0, :36, 0], (x[:36] + 14.3) / 1.3, atol=1e-3)
    np.testing.assert_allclose(gather[0, :36, 0], (x[:36] + 14.3) / 1.3, atol=0.5)


def test_the_eyes_agree_at_the_distance_of_convergence(render):
    nodes = courtyard("64x36")
    keys = {"mesh": "@stage.mesh", "camera": "@stage.camera", "size": "64x36"}
    nodes["eye"] = {"pass": "other_eye", **keys, "separation": 0.5, "convergence": 6}
    focal = 18 / np.tan(np.radians(22.5))
    nodes |= array_node("columns", np.tile(np.arange(64), (36, 1)))
    nodes["second"] = nodes["gbuffer"] | {"camera": "@eye"}
    nodes["back"] = {"pass": "reproject_stereo", "gbuffer": "@gbuffer", "image": "@columns", "camera": "@eye"}
    source, depth = render(nodes, "back", "second.depth")
    floor = np.s_[33:, 8:56]
    expected = np.arange(64)[8:56] + focal * 0.5 * (1 / depth[floor] - 1 / 6)
    np.testing.assert_allclose(source[floor][..., 0], expected, atol=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (3, 300)])
def test_any_size_and_any_depth(render, shape):
    depth = np.random.default_rng(1).choice([0, np.nan, 1e-38, 1e-3, 1e38, 3, 3.01], shape)
    for result in render(pair(depth, np.ones(shape), -2), "stretch", "mirror", "gather"):
        np.testing.assert_array_equal(result, 1)


def test_an_eye_that_is_not_beside_the_first_is_refused(render):
    for eye in {"target": [0, 0, -1]}, {"eye": [1, 1, 0], "target": [1, 1, -1]}, {"intrinsics": [41, 40, 0, 0]}:
        assert "only sideways" in render.fails(pair(np.ones((4, 4)), np.ones((4, 4)), 1, **eye), "mirror")


def test_subsampled_chroma_is_near_the_full_rate_filter(render):
    figures = render.sheet("chroma_sheet", "--size=97x55", "--radius=4")
    assert figures["Subsampled chroma"]["rms_error"] < min(0.01, 0.1 * figures["Unfiltered (the input)"]["rms_error"])


@pytest.mark.parametrize("shape", [(1, 1), (9, 14)])
def test_luminance_and_a_plain_hue_survive_subsampling(render, shape):
    random = np.random.default_rng(2)
    mixed = random.random((*shape, 3)) * 10.0 ** random.integers(-3, 4, (*shape, 1))
    plain = mixed[..., :1] * [1, 0.3, 0]
    nodes = array_node("mixed", mixed) | array_node("plain", plain)
    for name in "mixed", "plain":
        nodes[f"{name}_split"] = {"pass": "split_chroma", "image": f"@{name}"}
        nodes[f"{name}_out"] = {
            "pass": "merge_chroma",
            "luma": f"@{name}_split.luma",
            "chroma": f"@{name}_split.chroma",
        }
    mixed_out, plain_out = render(nodes, "mixed_out", "plain_out")
    np.testing.assert_allclose(mixed_out[..., :3] @ LUMINANCE, mixed @ LUMINANCE, rtol=1e-5)
    np.testing.assert_allclose(plain_out[..., :3], plain, rtol=1e-5)
    assert mixed_out.min() >= 0
    nodes["mixed_out"]["luma"] = "@mixed"
    assert "'luma' must have 1 channel" in render.fails(nodes, "mixed_out")


@pytest.mark.parametrize("shape", [(1, 1), (4, 7)])
def test_a_halved_kernel_keeps_its_sum_and_centre(render, shape):
    kernel = np.random.default_rng(3).random(shape)
    halved = render(array_node("kernel", kernel) | {"half": {"pass": "halve_kernel", "kernel": "@kernel"}}, "half")

    def centre(weights):
        return ndimage.center_of_mass(weights) - np.array(weights.shape) // 2

    assert halved.sum() == pytest.approx(kernel.sum())
    np.testing.assert_allclose(2 * centre(halved), centre(kernel), atol=1e-6)

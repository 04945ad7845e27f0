"""Particles, against a NumPy renderer and against the transparency pass's fragments."""

from pathlib import Path

import numpy as np
import pytest
from helpers import array_node, rms

WIDTH, HEIGHT = 45, 37
PINHOLE = {"pass": "camera", "eye": [0, 0, 4], "target": [0, 0, 0], "vfov_deg": 90, "near": 0.5, "far": 9}
PARALLEL = {"pass": "camera", "eye": [0, 0, 4], "target": [0, 0, 0], "ortho_height": 6, "near": 0.5, "far": 9}
PARTICLES = {"spheres": "@spheres", "colors": "@colors"}
SUN = {"sun": {"pass": "light", "direction": [0, 0, 1], "intensity": 2}}


def particle_nodes(spheres, colors):
    return array_node("spheres", spheres) | array_node("colors", colors)


def scattered(count, reach, radii, opacity):
    random = np.random.default_rng(count)
    spheres = np.column_stack([random.uniform(-1, 1, (count, 3)) * reach, random.uniform(*radii, count)])
    return spheres.astype("f4"), (random.random((count, 4)) * [1, 1, 1, opacity]).astype("f4")


def blended(spheres, colors, depth, parallel):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    image = np.zeros((HEIGHT, WIDTH, 4))
    for index in np.argsort(4 - spheres[:, 2], kind="stable"):
        x, y, z, radius = spheres[index].astype("f8")
        distance = 4 - z
        if not 0.5 <= distance <= 9:
            continue
        scale = HEIGHT / (6 if parallel else 2 * distance)
        drawn = max(radius * scale, 1.5)
        squared = ((columns - WIDTH / 2 - x * scale) ** 2 + (rows - HEIGHT / 2 + y * scale) ** 2) / drawn**2
        fade = np.where(depth > 0, np.clip((depth - distance) / radius, 0, 1), 1)
        alpha = colors[index, 3] * np.maximum(1 - squared, 0) ** 2 * fade * (radius * scale / drawn) ** 2
        image += (alpha * (1 - image[..., 3]))[..., None] * [*colors[index, :3], 1]
    return image


@pytest.mark.parametrize("camera", [PINHOLE, PARALLEL])
def test_billboards_are_sorted_soft_and_clipped(render, camera):
    # The middle tiles' lists are cut several times. Some particles are tied in depth, and some smaller than a pixel.
    spheres, colors = scattered(2500, [2, 2, 5.5], (0.02, 0.9), 0.08)
    spheres[:200, 2] = 3
    depth = np.zeros((HEIGHT, WIDTH))
    depth[10:, :30] = np.linspace(1, 6, 30)
    backdrop = np.random.default_rng(0).random((HEIGHT, WIDTH, 4))
    nodes = particle_nodes(spheres, colors) | array_node("depth", depth) | array_node("backdrop", backdrop)
    nodes |= {
        "camera": camera,
        "gbuffer": {"pass": "gbuffer_from_images", "depth": "@depth", "camera": "@camera"},
        "soft": {"pass": "draw_particles", **PARTICLES, "gbuffer": "@gbuffer", "onto": "@backdrop"},
        "alone": {"pass": "draw_particles", **PARTICLES, "camera": "@camera", "size": f"{WIDTH}x{HEIGHT}"},
    }
    soft, alone = render(nodes, "soft", "alone")
    layer = blended(spheres, colors, depth, camera is PARALLEL)
    np.testing.assert_allclose(soft, layer + backdrop * (1 - layer[..., 3:]), atol=1e-4)
    np.testing.assert_allclose(alone, blended(spheres, colors, 0 * depth, camera is PARALLEL), atol=1e-4)


def test_what_lies_behind_thick_smoke_is_left_out_harmlessly(render):
    spheres, colors = scattered(4000, [0.8, 0.8, 2], (0.2, 0.5), 0.3)
    draw = {"pass": "draw_particles", **PARTICLES, "camera": "@camera", "size": f"{WIDTH}x{HEIGHT}"}
    image = render(particle_nodes(spheres, colors) | {"camera": PINHOLE, "draw": draw}, "draw")
    np.testing.assert_allclose(image, blended(spheres, colors, np.zeros((HEIGHT, WIDTH)), False), atol=2e-4)


@pytest.mark.parametrize(("count", "width"), [(28000, 17), (300, 1030)], ids=["crowded", "huge"])
def test_long_lists_keep_their_order(render, count, width):
    # Each covers the whole frame, which is a row of pixels 6 wide. Colours follow depth, so that order shows.
    spheres, colors = scattered(count, [0, 0, 3], (4 * width, 6 * width), 8 / count)
    colors[:, 0] = np.sin(9 * spheres[:, 2]) ** 2
    draw = {"pass": "draw_particles", **PARTICLES, "camera": "@camera", "size": f"{width}x1"}
    image = render(particle_nodes(spheres, colors) | {"camera": PARALLEL, "draw": draw}, "draw")
    order = np.argsort(4 - spheres[:, 2], kind="stable")
    offsets = 6 * (np.arange(width)[:, None] + 0.5 - width / 2)
    alphas = colors[order, 3] * (1 - np.square(offsets / spheres[order, 3])) ** 2
    shares = alphas * np.cumprod(1 - alphas, axis=1) / (1 - alphas)
    np.testing.assert_allclose(image[0, :, :3], shares @ colors[order, :3], atol=1e-4)


def test_upsampling_keeps_outlines(render):
    # A disc in front of the smoke, which reaches back to a wall.
    rows, columns = np.mgrid[:75, :131]
    nodes = array_node("depth", np.where(np.hypot(rows - 40, columns - 60) < 19, 1, 4.2))
    nodes |= {
        "camera": PINHOLE | {"vfov_deg": 25},
        "gbuffer": {"pass": "gbuffer_from_images", "depth": "@depth", "camera": "@camera"},
        "smoke": {"pass": "emit_particles", "count": 300},
    }
    draw = {"pass": "draw_particles", "spheres": "@smoke.spheres", "colors": "@smoke.colors", "gbuffer": "@gbuffer"}
    methods = ["bilinear", "nearest_depth", "bilateral", "mixed"]
    low = {f"{m}_{r}": draw | {"method": m, "resolution": r} for r in ("half", "quarter") for m in methods}
    full, *images = render(nodes | {"full": draw} | low, "full", *low)
    assert full[..., 3].mean() > 0.1
    errors = np.reshape([rms(image, full) for image in images], (2, 4))
    for (bilinear, nearest_depth, bilateral, mixed), bound in zip(errors, [0.006, 0.06], strict=True):
        assert max(nearest_depth, bilateral) < min(bound, 0.6 * bilinear), errors
        assert mixed < 0.05 * bilinear, errors


@pytest.mark.large
def test_shadows_follow_the_fragments_of_the_transparency_pass(render):
    # Two small particles fix the map at a texel for each unit, and the others lie on texels' centres.
    spheres, colors = scattered(400, [3, 3, 9], (1.6, 3), 0.05)
    spheres[:, :2] = np.floor(spheres[:, :2]) + 0.5
    spheres[:2] = [[-7.5, -7.5, -12, 0.5], [7.5, 7.5, 12, 0.5]]
    colors[:2, 3] = 1e-9
    corners = [(x + r * u, y + r * v, z) for x, y, z, r in spheres for u, v in [(-2, -1), (2, -1), (0, 3)]]
    faces = [f"f {i + 1} {i + 2} {i + 3}\n" for i in range(0, len(corners), 3)]
    Path("sprites.obj").write_text("".join([f"v {x} {y} {z}\n" for x, y, z in corners] + faces))
    light = {"pass": "light_particles", **PARTICLES, "mesh": "@sun", "map_size": 22, "sky": [0.1, 0.2, 0.3]}
    nodes = particle_nodes(spheres, colors) | SUN
    nodes |= {
        "sprites": {"pass": "load_mesh", "path": "sprites.obj"},
        "view": PARALLEL | {"eye": [0, 0, -20], "ortho_height": 16, "far": 40},
        "layers": {"pass": "transparency", "mesh": "@sprites", "camera": "@view", "size": "16x16"},
        "exact": light | {"method": "exact"},
    } | {f"series{count}": light | {"harmonics": count} for count in (0, 3, 7, 20)}
    ports = [f"{name}.transmittance" for name in ("exact", "series0", "series3", "series7", "series20")]
    offsets, ids, lit, exact, *series = render(nodes, "layers.offsets", "layers.fragment_ids", "exact.colors", *ports)

    expected = np.ones(len(spheres))
    for index, (x, y, z, radius) in enumerate(spheres):
        texel = int(8 - y) * 16 + int(8 - x)
        layers = ids[offsets[texel] : offsets[texel + 1]]
        layers = layers[spheres[layers, 2] < z - radius]
        squared = np.square(spheres[layers, :2] - [x, y]).sum(1) / spheres[layers, 3] ** 2
        expected[index] = np.prod(1 - colors[layers, 3] * np.maximum(1 - squared, 0) ** 2)
    assert expected.min() < 0.5
    np.testing.assert_allclose(exact, expected, atol=1e-4)
    np.testing.assert_allclose(lit[:, :3], colors[:, :3] * (2 * exact[:, None] / np.pi + [0.1, 0.2, 0.3]), atol=1e-5)
    errors = [rms(values, expected) for values in series]
    assert errors == sorted(errors, reverse=True)
    assert errors[2] < 0.015 < 0.1 * rms(expected, 1), errors


def test_exact_shadows_interpolate_each_texels_sum(render):
    # Two small particles fix the map at a texel for each unit. Its tiles meet among the others, and have several runs.
    spheres, colors = scattered(2500, [4, 4, 9], (1.6, 3), 0.05)
    spheres[:2] = [[-12.5, -12.5, -13, 0.5], [12.5, 12.5, 13, 0.5]]
    light = {"pass": "light_particles", **PARTICLES, "mesh": "@sun", "map_size": 32, "method": "exact"}
    found = render(particle_nodes(spheres, colors) | SUN | {"lit": light}, "lit.transmittance")
    asked = spheres[2:200].astype("f8")
    low, part = np.divmod(asked[:, :2] - 0.5, 1)
    nearer = spheres[:, 2] < asked[:, 2:3] - asked[:, 3:]
    depths = 0
    for corner in np.ndindex(2, 2):
        squared = np.square((low + 0.5 + corner)[:, None] - spheres[:, :2]).sum(2) / spheres[:, 3] ** 2
        each = -np.log1p(-colors[:, 3] * np.maximum(1 - squared, 0) ** 2)
        depths += np.where(corner, part, 1 - part).prod(1) * (each * nearer).sum(1)
    assert depths.max() > 3
    np.testing.assert_allclose(found[2:200], np.exp(-depths), rtol=1e-3)


def test_a_shadow_behind_all_particles_is_their_product(render):
    spheres = [[0, 0, z, 2] for z in (1, 1.5, 2.5)]
    light = {"pass": "light_particles", **PARTICLES, "mesh": "@sun", "gbuffer": "@gbuffer", "map_size": 64}
    nodes = particle_nodes(spheres, [[1, 1, 1, 0.5]] * 3) | array_node("depth", np.full((9, 9), 8))
    nodes |= array_node("other", np.full((9, 9), 0.5)) | {
        "sun": {"pass": "light", "direction": [0, 0, -1]},
        "camera": PARALLEL,
        "gbuffer": {"pass": "gbuffer_from_images", "depth": "@depth", "camera": "@camera"},
        "series": light,
        "exact": light | {"method": "exact", "shadow": "@other"},
    }
    series, exact = render(nodes, "series.shadow", "exact.shadow")
    squared = np.square((np.mgrid[:9, :9] - 4) * (6 / 9) / 2).sum(0)
    expected = (1 - 0.5 * np.maximum(1 - squared, 0) ** 2) ** 3
    np.testing.assert_allclose([series, 2 * exact], [expected] * 2, atol=0.01)


def test_wild_particles_and_no_particles(render):
    spheres, colors = scattered(40, 1, (0.2, 0.5), 1)
    bad = [[np.nan, 0, 0, 1], [0, np.inf, 0, 1], [0, 0, 0, -1], [0, 0, 0, np.inf], [0, 0, 3e38, 3e38], [0, 0, 0, 1]]
    bad_colors = [[1, 1, 1, 1]] * 5 + [[np.nan, 1, 1, 1]]
    nodes = particle_nodes(spheres, colors) | SUN | {"camera": PINHOLE, "none": {"pass": "emit_particles", "count": 0}}
    nodes |= array_node("wild", [*spheres, *bad]) | array_node("wild_colors", [*colors, *bad_colors])
    nodes |= array_node("vast", [[0, 0, 0, 1e25], [1e25, 0, 0, 1e-30]]) | array_node("white", np.ones((2, 4)))
    inputs = [("spheres", "colors"), ("wild", "wild_colors"), ("none.spheres", "none.colors"), ("vast", "white")]
    for index, (where, color) in enumerate(inputs):
        own = {"spheres": f"@{where}", "colors": f"@{color}"}
        nodes[f"lit{index}"] = {"pass": "light_particles", **own, "mesh": "@sun", "map_size": 16, "method": "exact"}
        own |= {"colors": f"@lit{index}", "camera": "@camera", "size": "1x1" if where == "vast" else "19x7"}
        nodes[f"draw{index}"] = {"pass": "draw_particles", **own, "method": "mixed"}
    tame, wild, none, vast = render(nodes, "draw0", "draw1", "draw2", "draw3")
    assert tame.any()
    np.testing.assert_array_equal(wild, tame)
    assert not none.any()
    assert np.isfinite(vast).all()


def test_bad_particles_are_refused(render):
    nodes = particle_nodes(np.ones((3, 4)), np.ones((2, 4))) | {"camera": PINHOLE}
    draw = {"pass": "draw_particles", **PARTICLES}
    assert "(N, 4)" in render.fails(nodes | {"draw": draw | {"camera": "@camera"}}, "draw")
    assert "either 'gbuffer' or 'camera'" in render.fails(nodes | {"draw": draw}, "draw")
    nodes |= {
        "lamp": {"pass": "light", "kind": "point"},
        "lit": {"pass": "light_particles", **PARTICLES, "mesh": "@lamp"},
    }
    assert "directional" in render.fails(nodes, "lit")

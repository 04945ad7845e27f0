"""Deferred lights, environments and probes, against NumPy, closed forms, the forward shader and path tracing."""

from pathlib import Path

import numpy as np
import pytest
from conftest import Gltf
from helpers import array_node, courtyard, rms
from lit_scenes import FRONT, ball, lit, unit


def brdf_times_cosine(normal, to_light, color, metallic, roughness):
    """glTF's appendix B, for an eye along +Z."""
    half = unit(np.add(to_light, [0, 0, 1]))
    n_l, n_h = np.sum(normal * to_light, -1, keepdims=True).clip(0), np.sum(normal * half, -1, keepdims=True)
    n_v, a2 = normal[..., 2:], roughness**4
    distribution = a2 / (np.pi * (n_h**2 * (a2 - 1) + 1) ** 2)
    visibility = 0.5 / (n_l * np.sqrt(n_v**2 * (1 - a2) + a2) + n_v * np.sqrt(n_l**2 * (1 - a2) + a2))
    head_on = 0.04 * (1 - metallic) + np.multiply(color, metallic)
    fresnel = head_on + (1 - head_on) * (1 - half[..., 2:]) ** 5
    return ((1 - fresnel) * np.multiply(color, 1 - metallic) / np.pi + fresnel * distribution * visibility) * n_l


def test_gltf_lights_against_numpy(render):
    rng = np.random.default_rng(1)
    places, colors, ranges = rng.uniform(-2, 2, (150, 3)), rng.random((150, 3)), rng.uniform(0.3, 2, 150)
    turns, angles = unit(rng.normal(size=(150, 4))), rng.uniform(0.2, 1.5, 150)
    ranges[5::40] = np.inf
    lights = [
        {"type": "spot" if i % 2 else "point", "color": colors[i].tolist()}
        | ({"spot": {"innerConeAngle": angles[i] / 3, "outerConeAngle": angles[i]}} if i % 2 else {})
        | ({"range": ranges[i]} if np.isfinite(ranges[i]) else {})
        for i in range(150)
    ]
    placed = [
        {
            "translation": list(places[i]),
            "rotation": list(turns[i]),
            "extensions": {"KHR_lights_punctual": {"light": i}},
        }
        for i in range(150)
    ]
    Gltf(nodes=[*placed, {"mesh": 0}], extensions={"KHR_lights_punctual": {"lights": lights}}).square().save()
    finish = {"color": [0.8, 0.5, 0.2], "metallic": 0.3, "roughness": 0.45}
    nodes = ball(**finish) | {
        "file": {"pass": "load_mesh", "path": "scene.gltf"},
        "table": {"pass": "light_table", "mesh": "@file"},
        "lit": lit(lights="@table"),
    }
    image, depth, normal = render(nodes, "lit", "gbuffer.depth", "gbuffer.normal")
    row, column = np.nonzero(normal[..., 2] > 0.05)
    points = np.stack([(column + 0.5) / 12 - 1, 1 - (row + 0.5) / 12, 4 - depth[row, column]], -1)
    expected = 0
    for i, (x, y, z, w) in enumerate(turns):
        distance = np.linalg.norm(places[i] - points, axis=-1, keepdims=True)
        to_light = (places[i] - points) / distance
        cosine = to_light @ np.array([[2 * (x * z + w * y)], [2 * (y * z - w * x)], [1 - 2 * (x * x + y * y)]])
        cone = ((cosine - np.cos(angles[i])) / (np.cos(angles[i] / 3) - np.cos(angles[i]))).clip(0, 1) ** 2
        arriving = colors[i] * (1 - (distance / ranges[i]) ** 4).clip(0) / distance**2 * (cone if i % 2 else 1)
        expected += arriving * brdf_times_cosine(normal[row, column], to_light, **finish)
    np.testing.assert_allclose(image[row, column, :3], expected, rtol=2e-3, atol=1e-4)
    np.testing.assert_array_equal(image[..., 3], depth > 0)


@pytest.mark.parametrize(
    ("lens", "scale", "offset", "size", "lamps"),
    [
        ({"vfov_deg": 50}, 1, 0, "61x35", {"count": 1100, "overlap": 12}),
        ({"ortho_height": 9e-3}, 1e-3, 0, "61x35", {"count": 1100, "overlap": 12}),
        ({"vfov_deg": 120}, 100, 1e9, "17x9", {"count": 17000, "overlap": 300}),
    ],
    ids=["perspective", "tiny and orthographic", "far off with crowded tiles"],
)
def test_tiles_lose_no_light(render, lens, scale, offset, size, lamps):
    eye = (np.array([1.2, 3.3, 6.2]) * scale + offset).tolist()
    nodes = courtyard(size) | {
        "scene": {"pass": "place", "mesh": "@stage.mesh", "scale": scale, "translate": [offset] * 3},
        "view": {"pass": "camera", "mesh": "@scene", "eye": eye, "target": [offset] * 3, **lens},
        "lamps": {"pass": "scatter_lights", "mesh": "@scene", **lamps},
        "table": {"pass": "light_table", "mesh": "@lamps"},
        "sun": {"pass": "light_table", "mesh": "@scene"},
        "dark": lit(lights="@sun"),
        **{method: lit(lights="@table", method=method) for method in ("all", "tiled", "prepass")},
    }
    nodes["gbuffer"] |= {"mesh": "@scene", "camera": "@view"}
    truth, tiled, prepass, dark, *diffuse = render(
        nodes, "all", "tiled", "prepass", "dark", "tiled.diffuse", "all.diffuse"
    )
    np.testing.assert_allclose(*diffuse, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(tiled, truth, rtol=1e-4, atol=1e-6)
    truth, prepass, dark = (image / (1 + image) for image in (truth, prepass, dark))
    assert 0 < rms(prepass, truth) < min(0.02, 0.2 * rms(dark, truth))


def test_a_moving_light_is_where_the_forward_shader_has_it(render):
    nodes = courtyard("48x27") | {
        "lamp": {"pass": "light", "kind": "point", "position": [-3, 1, 2], "range": 3, "intensity": 9},
        "torch": {"pass": "place", "mesh": "@lamp", "velocity": [120, 0, 0]},
        "scene": {"pass": "merge", "meshes": ["@stage.mesh", "@torch"]},
        "table": {"pass": "light_table", "mesh": "@scene"},
        "lit": lit(lights="@table"),
    }
    nodes["forward"] = nodes["gbuffer"] | {"pass": "rasterize", "mesh": "@scene", "select": "opaque", "sky": [0, 0, 0]}
    deferred, forward = render(nodes, "lit", "forward", frames=2)
    np.testing.assert_allclose(deferred, forward, rtol=0.02, atol=2e-3)
    assert rms(deferred[0, 18:], deferred[1, 18:]) > 0.1


def test_shadow_occlusion_and_indirect_light_go_where_they_should(render):
    rng = np.random.default_rng(2)
    shadow, occlusion = rng.random((24, 24, 3)), rng.random((24, 24))
    nodes = ball(emissive=[0.1, 0, 0]) | {
        **array_node("shadow", shadow),
        **array_node("grey", occlusion),
        **array_node("glow", np.full((24, 24, 4), 0.5)),
        "first": {"pass": "light", "kind": "point", "position": [0, 0, 3], "range": 9},
        "second": {"pass": "light", "direction": [1, 0, -1]},
        "both": {"pass": "merge", "meshes": ["@first", "@second"]},
        **{f"of_{name}": {"pass": "light_table", "mesh": f"@{name}"} for name in ("first", "second", "both")},
        "none": lit(),
        "one": lit(lights="@of_first"),
        "two": lit(lights="@of_second"),
        "tinted": lit(lights="@of_both", shadow="@shadow"),
        "shaded": lit(lights="@of_both", shadow="@grey"),
        "open": lit(ambient=[0.5] * 3),
        "closed": lit(ambient=[0.5] * 3, occlusion="@grey"),
        "bounced": lit(indirect="@glow"),
    }
    ports = [
        "none",
        "one",
        "two",
        "tinted",
        "shaded",
        "open",
        "bounced",
        "open.diffuse",
        "open.reflected",
        "closed.diffuse",
    ]
    none, one, two, tinted, shaded, even, bounced, diffuse, reflected, closed = (
        image[..., :3] for image in render(nodes, *ports)
    )
    assert none[12, 12].tolist() == pytest.approx([0.1, 0, 0])
    np.testing.assert_allclose(tinted, two + (one - none) * shadow, atol=1e-5)
    np.testing.assert_allclose(shaded, two + (one - none) * occlusion[..., None], atol=1e-5)
    np.testing.assert_allclose(closed, diffuse * occlusion[..., None], atol=1e-5)
    np.testing.assert_allclose(even, none + diffuse + reflected, atol=1e-5)
    np.testing.assert_allclose(bounced, even, atol=1e-5)


def panorama(height):
    """Each texel's direction and solid angle."""
    latitude, longitude = (np.mgrid[:height, : 2 * height] + 0.5) * np.pi / height
    ring = np.sin(latitude)
    directions = np.stack([-ring * np.sin(longitude), np.cos(latitude), ring * np.cos(longitude)], -1)
    return directions, ring * (np.pi / height) ** 2


def surroundings(values, name="sky", **keys):
    np.save(f"{name}.npy", np.asarray(values, "f4"))
    return {name: {"pass": "environment", "path": f"{name}.npy", **keys}}


@pytest.mark.parametrize(("metallic", "roughness", "bound"), [(0, 0.8, 0.07), (1, 0.4, 0.25)])
def test_an_environment_against_the_sum_over_its_texels(render, metallic, roughness, bound):
    directions, solid_angles = panorama(64)
    sky = 0.6 + 0.5 * directions
    sky[20, 15] = 600
    finish = {"color": [0.9, 0.6, 0.3], "metallic": metallic, "roughness": roughness}
    nodes = ball(**finish) | surroundings(sky) | surroundings([[2]], "even")
    nodes |= {"lit": lit(environment="@sky"), "furnace": lit(environment="@even")}
    image, furnace, normal = render(nodes, "lit", "furnace", "gbuffer.normal")
    chosen = (normal[..., 2] > 0.4) & (np.arange(24 * 24).reshape(24, 24) % 5 == 0)
    weights = brdf_times_cosine(normal[chosen][:, None, None], directions, **finish) * solid_angles[..., None]
    truth = (weights * sky).sum((1, 2))
    assert rms(image[chosen][:, :3], truth) < bound * rms(truth, 0) < rms(truth.mean(0), truth)
    np.testing.assert_allclose(furnace[chosen][:, :3], 2 * weights.sum((1, 2)), rtol=0.04)


def test_the_sky_shows_behind_and_turns(render):
    colors = 1 + panorama(32)[0]
    nodes = ball(metallic=1, roughness=0, color=[1, 1, 1]) | surroundings(colors, rotate_deg=90, intensity=2)
    nodes |= {"lit": lit(environment="@sky"), "bare": lit(environment="@sky", sky=False, background=[1, 0, 0, 0.5])}
    nodes |= {"clear": {"pass": "environment"}, "day": lit(environment="@clear")}
    image, bare, day, normal = render(nodes, "lit", "bare", "day", "gbuffer.normal")
    # A quarter turn about +Y takes +X to -Z.
    np.testing.assert_allclose(image[0, 0], [4, 2, 2, 1], atol=0.02)
    facing = normal[..., 2] > 0.3
    x, y, z = (2 * normal[..., 2:] * normal - [0, 0, 1])[facing].T
    np.testing.assert_allclose(image[facing][:, :3], 2 + 2 * np.stack([-z, y, x], -1), atol=0.02)
    assert bare[0, 0].tolist() == [0.5, 0, 0, 0.5]
    assert day[3, 12, 2] > 2 * day[3, 12, 0] > 0.05


def test_a_probe_holds_the_harmonics_of_its_surroundings(render):
    x, y, z = np.moveaxis(panorama(32)[0], -1, 0)
    nodes = ball() | surroundings(np.stack([1 + x, 1 + y * z, 2 + x * x - y * y], -1))
    far = {"bounds": [1e3, 0, 0, 1001, 1, 1], "resolution": 1, "rays": 4096}
    nodes["probe"] = {"pass": "probes", "mesh": "@ball", "environment": "@sky", **far}
    nodes["read"] = {"pass": "probe_lighting", "gbuffer": "@gbuffer", "probes": "@probe"}
    coefficients, irradiance, normal = render(nodes, "probe.coefficients", "read", "gbuffer.normal")
    expected = np.zeros((1, 1, 1, 9, 4))
    expected[..., 0, :] = np.array([1, 1, 2, 1]) * np.sqrt(4 * np.pi)
    expected[..., [3, 5, 8], [0, 1, 2]] = np.sqrt(np.pi * np.array([4 / 3, 4 / 15, 16 / 15]))
    np.testing.assert_allclose(coefficients, expected, rtol=0.07, atol=0.01)
    x, y, z = normal[normal[..., 2] > 0].T
    exact = np.stack([1 + 2 / 3 * x, 1 + y * z / 4, 2 + (x * x - y * y) / 4], -1)
    np.testing.assert_allclose(irradiance[normal[..., 2] > 0][:, :3], exact, atol=0.02)


def test_each_bounce_adds_a_term_and_a_buried_probe_is_replaced(render):
    glowing = {"color": [0.5] * 3, "emissive": [1, 1, 1]}
    probes = {"pass": "probes", "mesh": "@ball", "rays": 64, "bands": 2}
    nodes = ball(**glowing) | {
        "inside": probes | {"resolution": 1, "bounces": 3},
        "around": probes | {"resolution": 3, "bounds": [-3, -3, -3, 3, 3, 3], "sky": [9, 9, 9], "bounces": 1},
    }
    inside, around = (
        c[..., 0, 0] / np.sqrt(4 * np.pi) for c in render(nodes, "inside.coefficients", "around.coefficients")
    )
    assert inside.item() == pytest.approx(1 + 1 / 2 + 1 / 4, rel=0.01)
    assert 8 < around[1, 1, 1] < 9


@pytest.mark.large
def test_an_irradiance_volume_against_path_tracing(render):
    sheet = render.sheet("probes_sheet", "--size=48x27", "--probes=16", "--rays=96", "--paths=96")
    errors = {label: method["rms_error"] for label, method in sheet.items()}
    assert max(errors["Volume, 2 bands"], errors["Volume, 3 bands"]) < min(0.06, 0.6 * errors["One probe"])


def test_probes_hide_the_environment_indoors(render):
    nodes = (
        ball(metallic=0.5, roughness=0.3)
        | surroundings([[1]])
        | {
            "box": {"pass": "shape", "kind": "box", "detail": 1},
            "black": {"pass": "material", "mesh": "@box", "color": [0, 0, 0]},
            "room": {"pass": "probes", "mesh": "@black", "environment": "@sky", "resolution": 1},
            "field": {
                "pass": "probes",
                "mesh": "@black",
                "environment": "@sky",
                "resolution": 2,
                "bounds": [99] * 3 + [100] * 3,
            },
            "plain": lit(environment="@sky"),
            "indoors": lit(environment="@sky", probes="@room"),
            "outdoors": lit(environment="@sky", probes="@field"),
        }
    )
    plain, indoors, outdoors = render(nodes, "plain", "indoors", "outdoors")
    np.testing.assert_allclose(outdoors, plain, rtol=0.02)
    assert indoors[6:18, 6:18, :3].max() == 0


def whole_chain(size):
    """Every pass of the family, one after another."""
    skin = {"pass": "skin", "gbuffer": "@gbuffer", "mesh": "@stage.mesh", "diffuse": "@lit.diffuse", "lights": "@table"}
    return courtyard(size) | {
        "lamps": {"pass": "scatter_lights", "mesh": "@stage.mesh", "count": 70},
        "table": {"pass": "light_table", "mesh": "@lamps"},
        "probes": {"pass": "probes", "mesh": "@stage.mesh", "environment": "@sky", "resolution": 2, "rays": 32},
        "lit": lit(lights="@table", environment="@sky", probes="@probes"),
        "blurred": skin | {"image": "@lit"},
        "wrapped": skin | {"image": "@blurred", "method": "preintegrated"},
        "gathered": skin | {"image": "@wrapped", "method": "gather"},
        "mirror": {"pass": "reflections", "gbuffer": "@gbuffer", "image": "@gathered", "reflected": "@lit.reflected"},
        "expose": {"pass": "auto_exposure", "image": "@mirror"},
    }


@pytest.mark.parametrize(("size", "target"), [("1x1", 0), ("3x70", 0), ("17x9", 99)], ids=["dot", "strip", "empty"])
def test_odd_frames_and_unusable_texels(render, size, target):
    nodes = whole_chain(size) | surroundings([[np.inf, 2, 3], [1, np.nan, -5]])
    nodes["view"] = FRONT | {"eye": [0, 3, 4], "target": [0, target, 0]}
    nodes["gbuffer"]["camera"] = "@view"
    image = render(nodes, "expose")
    assert np.isfinite(image).all()
    assert image[..., :3].max() > 0


def test_wild_depths_and_normals_are_survived_and_runs_repeat(render):
    rng = np.random.default_rng(3)
    wild = [0, 1e-38, 1e-9, 1, 2, 3, 1e9, 3e38, np.inf, np.nan, -1]
    nodes = whole_chain("1x1") | surroundings([[1]])
    nodes |= array_node("depth", rng.choice(wild, (11, 19))) | array_node("normal", rng.choice(wild, (11, 19, 3)))
    images = {"depth": "@depth", "normal": "@normal", "camera": "@stage.camera", "roughness": 0.2}
    nodes["gbuffer"] = {"pass": "gbuffer_from_images", **images}
    np.testing.assert_array_equal(render(nodes, "expose"), render(nodes, "expose"))


def test_bad_input(render):
    nodes = ball() | array_node("small", np.ones((3, 3)))
    assert "'shadow' must be 24x24" in render.fails(nodes | {"lit": lit(shadow="@small")}, "lit")
    probes = {"pass": "probes", "mesh": "@ball", "bounds": [0, 0, 0, 1, 0, 1]}
    assert "'bounds'" in render.fails(ball() | {"probes": probes}, "probes.coefficients")
    Path("sky.hdr").write_text("not a picture")
    broken = {"sky": {"pass": "environment", "path": "sky.hdr"}, "lit": lit(environment="@sky")}
    assert "sky.hdr" in render.fails(ball() | broken, "lit")
    assert "at most 16384x8192" in render.fails(ball() | broken | surroundings(np.ones((8193, 1))), "lit")


@pytest.mark.large
def test_the_shipped_pipelines(render):
    for name, *flags in [("lighting",), ("environment", "--probes=3"), ("skin",)]:
        render.warpline("run", name, "--device", render.device, "--size=32x18", "--output=out.npy", *flags)
        assert 0.02 < np.median(np.load("out.npy")[..., :3]) < 2
    sheet = render.sheet("lighting_sheet", "--size=32x18")
    assert sheet["Tiled"]["largest_error"] < 1e-5
    assert sheet["Light pre-pass"]["rms_error"] < 0.2 * sheet["The first light alone"]["rms_error"]

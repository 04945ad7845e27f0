"""Shadow maps, shadow volumes and contact shadows, against rays and closed forms."""

import numpy as np
import pytest
from helpers import array_node, courtyard, rms

FILTERS = ("hard", "pcf", "poisson", "variance", "min_max", "soft")
SUN = {"direction": [-0.5, -0.8, -0.25]}
LAMP = {"kind": "point", "position": [0.4, 1.6, 0.9]}
SPOT = {"kind": "spot", "position": [2, 6, 2], "direction": [-0.3, -1, -0.3], "outer_deg": 55}
OBLIQUE = {"eye": [1, 4, 6], "target": [0, 0.5, 0], "vfov_deg": 50}
# The floor, a ball, an open sheet, a mirrored pillar and a wall.
GARDEN = [
    ("plane", {"scale": 5}),
    ("sphere", {"scale": 0.7, "translate": [-1.3, 1.2, 0.5]}),
    ("plane", {"scale": 0.7, "rotate_deg": [20, 30, 0], "translate": [1.5, 1.1, -0.2]}),
    ("box", {"scale": [-0.3, 1, 0.3], "translate": [0.2, 1, -1]}),
    ("box", {"scale": [4, 1.5, 0.1], "translate": [0, 1.5, -3]}),
]


def scene(shapes=GARDEN, light=SUN, view=OBLIQUE, size="81x45", scale=1, offset=0):
    """The nodes `stage` and `gbuffer`. A shape is a kind, its placement, and perhaps a material."""
    nodes = {"light": {"pass": "light", **light}}
    for index, (kind, placement, *material) in enumerate(shapes):
        nodes[f"shape{index}"] = {"pass": "shape", "kind": kind, "detail": 4 if kind == "sphere" else 1}
        nodes[f"paint{index}"] = {"pass": "material", "mesh": f"@shape{index}", **dict(*material)}
        nodes[f"part{index}"] = {"pass": "place", "mesh": f"@paint{index}", **placement}
    nodes["all"] = {"pass": "merge", "meshes": ["@light"] + [f"@part{index}" for index in range(len(shapes))]}
    nodes["stage"] = {"pass": "place", "mesh": "@all", "scale": scale, "translate": [offset] * 3}
    placed = {key: (np.multiply(view[key], scale) + offset).tolist() for key in ("eye", "target")}
    nodes["view"] = {"pass": "camera", "near": 0.05 * scale, "far": 60 * scale, **view, **placed}
    return nodes | {"gbuffer": {"pass": "gbuffer", "mesh": "@stage", "camera": "@view", "size": size}}


def node(name, **keys):
    return {"pass": name, "gbuffer": "@gbuffer", "mesh": "@stage", **keys}


def maps(resolution=128, **keys):
    return node("shadow_maps", resolution=resolution, **keys)


def rays(**keys):
    return node("ray_cast", effect="shadow", **keys)


def run(render, nodes, **wanted):
    return dict(zip(wanted, render(nodes | wanted, *wanted), strict=True))


def core(mask, reach=2):
    """The pixels that have only the mask around them."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(mask, reach, "edge"), (2 * reach + 1,) * 2)
    return windows.all((2, 3))


def from_above(height=0.5, x=0, **lens):
    return {"eye": [x, height, 0], "target": [x, 0, 0], "up": [0, 0, -1], **lens}


@pytest.mark.large
def test_every_filter_is_near_the_rays(render):
    methods = {method: maps(256, method=method, light_size=0.005) for method in FILTERS}
    single, fitted = maps(256, method="hard", cascades=1), maps(256, method="hard", fit="samples")
    seen = run(render, courtyard("97x55"), truth=rays(), single=single, fitted=fitted, **methods)
    errors = {name: rms(image, seen["truth"]) for name, image in seen.items()}
    assert rms(1, seen["truth"]) > 0.4
    assert max(errors[method] for method in FILTERS) < 0.11
    assert errors["fitted"] < errors["hard"] < errors["single"]
    assert np.array_equal(seen["min_max"], seen["pcf"])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-3, 0), (300, 1e9)])
def test_lit_faces_have_no_acne_and_shadows_no_leaks(render, scale, offset):
    nodes = scene(size="161x91", scale=scale, offset=offset)
    seen = run(render, nodes, truth=rays(), stable=maps(256), fitted=maps(256, fit="samples"))
    lit, dark = core(seen["truth"] == 1), core(seen["truth"] == 0)
    assert lit.sum() > 1000
    assert dark.sum() > 100
    for name in ("stable", "fitted"):
        assert (seen[name][lit] < 0.97).mean() < 0.002  # the blur of a steep wall's foot
        assert seen[name][dark].max() == 0


@pytest.mark.parametrize("light", [{"direction": [1, -0.07, 0.3]}, {"kind": "point", "position": [1, 0.5, 0]}])
def test_a_floor_does_not_shadow_itself_in_grazing_light(render, light):
    methods = {method: maps(64, method=method, radius=3) for method in FILTERS if method != "variance"}
    others = {"contact": node("contact_shadows", length=0.2), "volumes": node("shadow_volumes")}
    for name, image in run(render, scene(GARDEN[:1], light, size="41x23"), **methods, **others).items():
        assert image.min() == 1, name


def test_no_light_gets_into_a_closed_room(render):
    walls = [("box", {"scale": [3, 2, 5]}), ("box", {"scale": [3.3, 2.3, 5.3]})]
    nodes = scene(walls, view={"eye": [1, 0, 3], "target": [-1, 0, -1], "vfov_deg": 100})
    volumes = {method: node("shadow_volumes", method=method) for method in ("z_fail", "z_pass")}
    for name, image in run(render, nodes, pcf=maps(384, cascades=2), **volumes).items():
        assert image.max() == 0, name


def test_stable_cascades_stay_put_when_the_camera_moves(render):
    shapes = [("plane", {"scale": 40}), ("box", {"scale": 0.6, "rotate_deg": [0, 25, 0], "translate": [2.5, 4, 1]})]

    def seen_from(x):
        nodes = scene(shapes, view=from_above(2, x, vfov_deg=90), size="64x64")
        return run(render, nodes, stable=maps(), fitted=maps(fit="samples"), coarse=maps(cached=4))

    # A pixel is 1/16 wide.
    before, after = seen_from(0), seen_from(3 / 16)
    change = {name: np.abs(before[name][:, 3:] - after[name][:, :-3]).max() for name in before}
    assert 0.05 < before["stable"].mean() < 0.95
    assert max(change["stable"], change["coarse"]) < 1e-3 < 0.1 < change["fitted"]


@pytest.mark.parametrize(("light", "kept"), [(SUN, 2), (LAMP, 6)])
def test_cached_maps_equal_fresh_ones_while_casters_move(render, light, kept):
    moving = ("box", {"scale": 0.4, "translate": [-2, 1, 2], "velocity": [30, 0, 0]})
    nodes = scene([*GARDEN, moving], light, size="41x23")
    nodes |= {"cached": maps(64, cached=2, history="@cached.maps:previous"), "fresh": maps(64, cached=2)}
    nodes["plain"] = maps(64)
    cached, fresh, plain, reused = render(nodes, "cached", "fresh", "plain", "cached.reused", frames=3)
    assert reused.ravel().tolist() == [0, kept, kept]
    assert np.array_equal(cached, fresh)
    assert rms(cached, plain) < 0.05 < rms(cached[2], cached[0])


def test_a_turning_light_is_not_cached(render):
    nodes = scene(size="8x8") | {"cached": maps(64, cached=4, history="@cached.maps:previous")}
    nodes["turning"] = {"pass": "place", "mesh": "@light", "spin_deg": [0, 30, 0]}
    nodes["all"]["meshes"][0] = "@turning"
    assert not render(nodes, "cached.reused", frames=2).any()


@pytest.mark.parametrize("height", [1, 3])
def test_a_straight_edge_has_the_penumbra_of_a_disc(render, height):
    shapes = [("plane", {"scale": 2}), ("plane", {"scale": [1, 1, 2], "translate": [1, height, 0]})]
    nodes = scene(shapes, {"direction": [0, -1, 0]}, from_above(ortho_height=2), "32x32")
    soft = maps(256, cascades=1, method="soft", light_size=0.2, taps=32)
    seen = run(render, nodes, soft=soft, pcf=maps(64, cascades=1, radius=4))
    x = (np.arange(32) + 0.5) / 16 - 1
    chord = np.clip(x / (0.2 * height), -1, 1)
    assert np.abs(seen["soft"].mean(0) - (np.arccos(chord) - chord * np.sqrt(1 - chord**2)) / np.pi).max() < 0.08
    # A box makes a straight ramp, 8 texels of about 1/11 wide, that is centred on the edge.
    ramp = seen["pcf"][16]
    steps = np.diff(ramp[(ramp > 0) & (ramp < 1)])
    assert 10 <= len(steps) <= 12
    assert np.ptp(steps) < 1e-4
    assert abs(ramp.mean() - 0.5) < 0.02


def test_translucent_casters_multiply_only_above_the_receiver(render):
    colors = np.array([[1, 0.2, 0.1, 0.5], [0.2, 0.4, 1, 0.3], [0, 0, 0, 0.9]])
    panes = [
        ("plane", {"scale": 3, "translate": [x, y, 0]}, {"color": color.tolist(), "alpha_mode": "blend"})
        for color, (x, y) in zip(colors, [(0, 1), (3, 2), (0, -1)], strict=True)
    ]
    nodes = scene([GARDEN[0], *panes], {"direction": [0, -1, 0]}, from_above(ortho_height=4), "16x16")
    tinted = {fit: maps(64, translucent=True, fit=fit) for fit in ("stable", "samples")}
    seen = run(render, nodes, plain=maps(64), **tinted)
    alpha = colors[:, 3:]
    through = (1 - alpha) * (1 - alpha + alpha * colors[:, :3])
    for fit in tinted:
        assert np.allclose(seen[fit][:, :7], through[0], atol=1e-5)
        assert np.allclose(seen[fit][:, 9:], through[0] * through[1], atol=1e-5)
    assert seen["plain"].min() == 1


@pytest.mark.parametrize("light", [LAMP, SPOT], ids=["point", "spot"])
def test_point_and_spot_lights(render, light):
    nodes = scene([*GARDEN[1:], ("plane", {"scale": 3.3})], light)
    methods = {method: maps(method=method) for method in ("hard", "pcf", "variance")}
    area = {"area": rays(light_size=0.4, rays=16), "soft": maps(method="soft", light_size=0.4)}
    seen = run(render, nodes, truth=rays(), **area, **methods)
    assert rms(1, seen["truth"]) > 0.18
    assert max(rms(seen[method], seen["truth"]) for method in methods) < 0.1
    assert rms(seen["soft"], seen["area"]) < 0.9 * rms(seen["hard"], seen["area"])


def test_a_cube_holds_the_distances_to_a_room(render):
    nodes = scene([("box", {"scale": [1, 2, 4]})], {"kind": "point", "direction": [0, 0, -1]}, size="4x4")
    depth = render(nodes | {"maps": maps(64)}, "maps.depth")[:, 32, 32]
    assert np.allclose(depth[2] / depth, [4, 4, 1, 1, 2, 2], rtol=1e-4)


@pytest.mark.parametrize("light", [SUN, LAMP], ids=["sun", "lamp"])
@pytest.mark.parametrize(
    "view",
    [OBLIQUE, {"eye": [1, 4, 6], "target": [0, 0, 0], "ortho_height": 6}, OBLIQUE | {"eye": [-2.1, 0.5, 0.2]}],
    ids=["outside", "orthographic", "eye in shadow"],
)
def test_volumes_are_exact(render, light, view):
    volumes = {method: node("shadow_volumes", method=method) for method in ("z_fail", "z_pass")}
    seen = run(render, scene(GARDEN, light, view), truth=rays(), **volumes)
    assert 0.03 < (seen["truth"] == 0).mean() < 0.9
    for method in volumes:
        assert (seen[method] != seen["truth"]).mean() < 0.006


def test_volumes_count_a_deep_stack_of_sheets(render):
    stack = {"scale": [1, 1, 2], "translate": [1, 1, 0], "copies": [1, 512, 1], "spacing": [0, 0.01, 0]}
    nodes = scene([GARDEN[0], ("plane", stack)], {"direction": [0, -1, 0]}, from_above(vfov_deg=90), "8x8")
    volumes = {method: node("shadow_volumes", method=method) for method in ("z_fail", "z_pass")}
    nodes["view"] |= {"eye": [-0.125, 0.5, 0.1], "target": [-0.125, 0, 0.1]}
    for name, image in run(render, nodes, **volumes).items():
        assert (image == (np.arange(8) < 5)).all(), name


def test_contact_shadows_restore_what_a_bias_loses(render):
    pebble = {"scale": 0.15, "translate": [-1.2, 0.15, -1.2], "copies": [3, 1, 3], "spacing": [1.2, 0, 1.2]}
    view = {"eye": [0.5, 4, 2], "target": [0, 0, 0], "vfov_deg": 45}
    nodes = scene([GARDEN[0], ("box", pebble)], {"direction": [-1, -0.8, 0.2]}, view, "121x91")
    contact = node("contact_shadows", shadow="@biased", length=0.15, thickness=0.08, steps=16)
    seen = run(render, nodes, truth=rays(), biased=maps(64, bias=20), contact=contact)
    assert (seen["contact"] <= seen["biased"]).all()
    assert rms(seen["contact"], seen["truth"]) < 0.7 * rms(seen["biased"], seen["truth"])


@pytest.mark.large
def test_the_sheets(render):
    figures = render.sheet("shadows_sheet", "--size=48x27", "--resolution=64")
    assert figures["Sample distribution"]["rms_error"] < figures["One map"]["rms_error"]
    assert figures["Volumes, z-pass"]["rms_error"] == figures["Volumes, z-fail"]["rms_error"] < 0.12
    figures = render.sheet("soft_shadows_sheet", "--size=48x27", "--resolution=128", "--light_size=0.15", "--rays=16")
    assert figures["PCSS, 64 taps"]["rms_error"] < figures["Hard"]["rms_error"]


def every_pass():
    passes = {method: maps(64, method=method, cascades=2, light_size=1e6) for method in FILTERS}
    passes["fitted"] = maps(64, fit="samples", translucent=True)
    return passes | {"volumes": node("shadow_volumes"), "contact": node("contact_shadows", shadow="@fitted")}


@pytest.mark.parametrize("shapes", [GARDEN, []], ids=["looking away", "no mesh"])
def test_an_empty_view_is_lit(render, shapes):
    nodes = scene(shapes, view=OBLIQUE | {"target": [1, 9, 9]}, size="1x1")
    for name, image in run(render, nodes, **every_pass()).items():
        assert (image == 1).all(), name


@pytest.mark.parametrize("light", [SUN, LAMP, SPOT], ids=["sun", "lamp", "spot"])
def test_wild_depths_are_safe(render, light):
    depth = np.random.default_rng(1).choice([0, 1e-38, 1e-9, 5, 7, 1e20, 3e38, np.inf, np.nan, -1], (9, 13))
    nodes = scene(light=light) | array_node("depth", depth)
    nodes["gbuffer"] = {"pass": "gbuffer_from_images", "depth": "@depth", "camera": "@view"}
    for name, image in run(render, nodes, **every_pass()).items():
        assert ((image >= 0) & (image <= 1)).all(), name


@pytest.mark.parametrize(
    ("shadow", "message"),
    [
        (maps(light=1), "'light' is 1, but the mesh has 1 lights"),
        (node("shadow_volumes", light=2), "'light' is 2"),
        (maps(cached=3, cascades=2), "'cached' must not exceed"),
        (maps(cached=1, fit="samples"), "cannot be 'cached'"),
        (node("contact_shadows", shadow="@gbuffer.motion"), "'shadow' must have 1 channel"),
    ],
)
def test_bad_input(render, shadow, message):
    assert message in render.fails(scene(size="4x4") | {"shadow": shadow}, "shadow")

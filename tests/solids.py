"""Scenes with closed forms, for the tests of rays and of surfels."""

from pathlib import Path

import numpy as np

TUBE_AXES = np.array([[1, 2, 2], [2, 1, -2], [2, -2, 1]]) / 3
ABOVE = {"eye": [0, 0.5, 0], "target": [0, 0, 0], "up": [0, 0, -1], "ortho_height": 4, "near": 0.01, "far": 10}


def floor_under(cover, light=None, offset=(0, 0, 0), size="16x16", **material):
    """The middle 4x4 of a floor, seen from between it and a shape at a height of 2."""
    nodes = {
        "plane": {"pass": "shape", "kind": "plane", "detail": 3},
        "floor": {"pass": "place", "mesh": "@plane", "scale": 4},
        "shape": {"pass": "shape", "kind": cover, "detail": 24},
        "painted": {"pass": "material", "mesh": "@shape", **material},
        "cover": {"pass": "place", "mesh": "@painted", "translate": [0, 2, 0]},
        "light": {"pass": "light", **(light or {"intensity": 0})},
        "all": {"pass": "merge", "meshes": ["@floor", "@cover", "@light"]},
        "scene": {"pass": "place", "mesh": "@all", "translate": list(offset)},
    }
    view = ABOVE | {key: np.add(ABOVE[key], offset).tolist() for key in ("eye", "target")}
    gbuffer = {"pass": "gbuffer", "mesh": "@scene", "camera": "@view", "size": size}
    return nodes | {"view": {"pass": "camera", **view}, "gbuffer": gbuffer}


def floor_points(side=16):
    along = (np.arange(side) + 0.5) / side * 4 - 2
    return np.meshgrid(along, along)


def ball_form_factor():
    x, z = floor_points()
    return 2 / (x * x + z * z + 4) ** 1.5


def tube(size, eye):
    """Closed, with a radius of 1 and a length of 4, in 600 long and slanting sides."""
    along, across, up = TUBE_AXES
    turns = np.arange(600)[:, None] * (2 * np.pi / 600)
    ring = np.cos(turns) * across + np.sin(turns) * up
    points = [*(ring - 2 * along), *(ring + 2 * along), -2 * along, 2 * along]
    edges = [(i, i % 600 + 1) for i in range(1, 601)]
    faces = [f"f {a} {b} {b + 600} {a + 600}\nf {b} {a} 1201\nf {a + 600} {b + 600} 1202\n" for a, b in edges]
    Path("tube.obj").write_text("".join([f"v {x} {y} {z}\n" for x, y, z in points] + faces))
    return {
        "scene": {"pass": "load_mesh", "path": "tube.obj"},
        "view": {"pass": "camera", "eye": eye, "target": [0, 0, -1], "vfov_deg": 120, "near": 0.01, "far": 9},
        "gbuffer": {"pass": "gbuffer", "mesh": "@scene", "camera": "@view", "size": size},
    }

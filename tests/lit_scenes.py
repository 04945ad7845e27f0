"""What the tests of lighting and of surface shading share."""

import numpy as np

FRONT = {"pass": "camera", "eye": [0, 0, 4], "target": [0, 0, 0], "ortho_height": 2, "near": 0.1, "far": 9}


def lit(**keys):
    return {"pass": "deferred_lighting", "gbuffer": "@gbuffer", **keys}


def from_the_front(mesh, side=24):
    gbuffer = {"pass": "gbuffer", "mesh": mesh, "camera": "@view", "size": f"{side}x{side}"}
    return {"view": FRONT, "gbuffer": gbuffer}


def ball(**material):
    shape = {"pass": "shape", "kind": "sphere", "detail": 8}
    return {"shape": shape, "ball": {"pass": "material", "mesh": "@shape", **material}} | from_the_front("@ball")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

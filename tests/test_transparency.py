"""The transparency and sort pipelines, as a user runs them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import Gltf, square_mask
from PIL import Image

VIEW = ("--camera", "camera.json", "--size", "32x32")
RED, GREEN, BLUE = np.eye(3)


def panes(*layers):
    """Unlit squares that all cover the middle 8x8 pixels. Each layer is a distance, a colour and an alpha."""
    gltf = Gltf(materials=[], nodes=[], scenes=[{"nodes": list(range(len(layers)))}])
    for index, (distance, color, alpha) in enumerate(layers):
        gltf.square(material=index)
        gltf.json["nodes"].append({"mesh": index, "translation": [0, 0, 4 - distance], "scale": [distance / 4] * 3})
        gltf.json["materials"].append(
            {
                "pbrMetallicRoughness": {"baseColorFactor": [*color, alpha]},
                "alphaMode": "OPAQUE" if alpha == 1 else "BLEND",
                "extensions": {"KHR_materials_unlit": {}},
            }
        )
    return gltf.save()


def in_square(value):
    return np.multiply.outer(square_mask(), value)


@pytest.mark.parametrize("samples", [1, 4])
def test_render_sorts_blended_materials_over_opaque_ones(warpline, samples):
    mesh = panes((2, RED, 0.5), (8, RED, 0.5), (5, BLUE, 1), (3, GREEN, 0.5))
    flags = ("--samples", samples, "--background", "0,0,0,0")
    picture = warpline.see(mesh, port="output", pipeline="render", flags=flags)
    np.testing.assert_allclose(picture, in_square([0.5, 0.25, 0.25, 1]), atol=1e-6)


def test_picture_and_counts(warpline):
    mesh = panes((3, GREEN, 1), (2, RED, 1), (5, BLUE, 0.5))
    warpline("run", "transparency", "--mesh", mesh, *VIEW, "--alpha", 0.4, "--output", "o.npy", "--counts", "c.npy")
    np.testing.assert_allclose(np.load("o.npy"), in_square([0.4, 0.24, 0.072, 0.712]), atol=1e-6)
    np.testing.assert_array_equal(np.load("c.npy"), in_square(3).astype("i4"), strict=True)


def test_fragments_and_layers_are_exported(warpline):
    mesh = panes((3, GREEN, 1), (2, RED, 1), (5, BLUE, 1))
    outputs = ("--fragments", "f.npz", "--fragment-depth", "d.npy", "--layer_ids", "i.npy", "--layer_colors", "c.npy")
    warpline("run", "transparency", "--mesh", mesh, *VIEW, "--method", "unsorted", "--layers", 2, *outputs)
    assert zipfile.ZipFile("f.npz").testzip() is None
    fragments = np.load("f.npz")
    np.testing.assert_array_equal(np.diff(fragments["offsets"]).reshape(32, 32), in_square(3))
    np.testing.assert_allclose(fragments["depth"], np.tile([2, 3, 5], 64), rtol=1e-5)
    np.testing.assert_array_equal(fragments["depth"], np.load("d.npy"))
    np.testing.assert_array_equal(fragments["ids"] // 2, np.tile([1, 0, 2], 64))
    colors = np.c_[np.eye(3), np.ones(3)] / 2
    np.testing.assert_allclose(fragments["colors"], np.tile(colors, (64, 1)), atol=1e-6)
    np.testing.assert_array_equal(np.load("i.npy") // 2, in_square([2, 1]) - 1)
    np.testing.assert_allclose(np.load("c.npy"), in_square(colors[:2]), atol=1e-6)


def test_a_wrong_flag_is_named(warpline):
    causes = {
        "--method peeling": "--method",
        "--alpha 1.5": "--alpha",
        "--samples 3": "'samples'",
        "--fragments f.npy": ".npz",
        "--offsets o.png": "use .npy",
        "--output good.npy --fragments absent/f.npz": "absent/f.npz",
    }
    for flags, cause in causes.items():
        assert cause in warpline.fails("run", "transparency", "--mesh", "square.ply", *VIEW, *flags.split())


def test_the_sheet_has_every_method(warpline):
    warpline("run", "transparency_sheet", "--size", "48x36", "--output", "s.png", "--report", "r.json")
    methods = {method["label"]: method for method in json.loads(Path("r.json").read_text())["methods"]}
    choices = warpline("list", "transparency").split("abuffer|")[1].split(";")[0].split("|")
    assert set(methods) == {"abuffer", *choices}
    exact = {label for label, method in methods.items() if method["largest_error"] < 1e-6}
    assert exact - {"k_nss"} == {"abuffer", "depth_peeling", "dual_depth_peeling", "linked_lists"}
    assert all(method["milliseconds"] > 0 and method["scratch_bytes"] > 0 for method in methods.values())
    assert np.asarray(Image.open("s.png"))[..., :3].std() > 10


SORT = ("run", "sort", "--keys", "k.npy", "--payloads", "p.npy", "--offsets", "o.npy")


@pytest.mark.parametrize(("offset_type", "payload_type"), [("i8", "i8"), ("i4", "f4"), ("u4", "u4")])
def test_sort_equals_numpy(warpline, offset_type, payload_type):
    random = np.random.default_rng(2)
    lengths = random.choice([0, 1, 7, 50, 200, 5000], 40)
    keys = random.choice([*random.normal(size=99), np.nan, 0.0, -0.0, np.inf], lengths.sum()).astype("f4")
    payloads = random.integers(0, 2**40, len(keys)).astype(payload_type)
    np.save("k.npy", keys)
    np.save("p.npy", payloads)
    np.save("o.npy", np.r_[0, lengths.cumsum()].astype(offset_type))
    warpline(*SORT)
    order = np.lexsort((keys, np.repeat(np.arange(len(lengths)), lengths)))
    assert np.load("sorted_keys.npy").tobytes() == keys[order].tobytes()
    np.testing.assert_array_equal(np.load("sorted_payloads.npy"), payloads[order], strict=True)


@pytest.mark.parametrize(
    ("offsets", "payloads", "named"),
    [
        ([0, 3, 2, 4], 4, "never fall"),
        ([0, 2**32 + 4], 4, "'offsets'"),
        ([0], 4, "'offsets'"),
        ([0, 4], 3, "'payloads'"),
    ],
)
def test_sort_refuses_arrays_that_do_not_match(warpline, offsets, payloads, named):
    np.save("k.npy", np.zeros(4, "f4"))
    np.save("p.npy", np.arange(payloads))
    np.save("o.npy", np.array(offsets))
    assert named in warpline.fails(*SORT)

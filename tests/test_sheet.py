"""The labelled sheet, and the .npy files that pipelines read."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import write_json


def pipeline(**nodes):
    return write_json("p.json", {"version": 1, "nodes": nodes})


def copier():
    return pipeline(
        load={"pass": "load_array", "path": "in.npy"}, save={"pass": "save", "data": "@load", "path": "o.npy"}
    )


@pytest.mark.parametrize("dtype", ["f2", "<f4", ">f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_images_load_in_any_layout(warpline, dtype, order):
    values = np.arange(5 * 7 * 3).reshape(5, 7, 3)
    np.save("in.npy", np.asarray(values, dtype, order))
    warpline("run", copier())
    np.testing.assert_array_equal(np.load("o.npy"), values.astype("f4"), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u4", "i8", ">i4"])
@pytest.mark.parametrize("length", [0, 9])
def test_lists_keep_their_type(warpline, dtype, length):
    values = (np.arange(length) * 500_000_000 - 7).astype(dtype)
    np.save("in.npy", values)
    warpline("run", copier())
    np.testing.assert_array_equal(np.load("o.npy"), values.astype(dtype.strip(">")), strict=True)


def test_unusable_arrays_are_refused(warpline):
    for values, cause in [(np.zeros(3, "c8"), "<c8"), (np.zeros(3), "float32"), (np.zeros((2, 2), "i4"), "floats")]:
        np.save("in.npy", values)
        assert cause in warpline.fails("run", copier())
    np.save("in.npy", np.zeros((9, 9)))
    Path("in.npy").write_bytes(Path("in.npy").read_bytes()[:-1])
    assert "ends before" in warpline.fails("run", "p.json")


def test_a_sheet_shows_each_image_with_its_cost_and_error(warpline):
    image = np.random.default_rng(1).random((20, 310, 3), "f4")
    np.save("in.npy", image)
    sheet = {"pass": "sheet", "images": ["@load", "@brighter", "@again"], "path": "s.npy", "report": "r.json"}
    nodes = {
        "load": {"pass": "load_array", "path": "in.npy"},
        "brighter": {"pass": "tone_map", "image": "@load", "curve": "none", "exposure": 1},
        "darker": {"pass": "tone_map", "image": "@load", "curve": "none", "exposure": -1},
        "again": {"pass": "tone_map", "image": "@darker", "curve": "none", "exposure": 1},
    }
    warpline("run", pipeline(**nodes, sheet=sheet))
    load, brighter, again = json.loads(Path("r.json").read_text())["methods"]
    assert (load["label"], load["rms_error"], again["rms_error"]) == ("load", 0, 0)
    assert brighter["rms_error"] == pytest.approx(np.sqrt(np.mean(image.astype("f8") ** 2)))
    assert brighter["largest_error"] == image.max()
    assert (brighter["scratch_bytes"], again["scratch_bytes"]) == (0, image.nbytes)
    assert brighter["milliseconds"] > 0
    picture = np.load("s.npy")[..., :3]
    np.testing.assert_array_equal(picture[2:22, 314:624], 2 * image)
    assert (picture[22:50, :310] == 1).sum() > 30

    assert "2 for 3 images" in warpline.fails("run", "p.json", "--set", "sheet.labels=a|b")

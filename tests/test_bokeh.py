"""The lens filters from the command line, and the image files that they read."""

import json
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from conftest import square_mask, write_json
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(6)
COLOURS = RANDOM.integers(0, 256, (13, 17, 3), np.uint8)


def linear(encoded):
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def convolved(image, kernel):
    rows, columns = kernel.shape[:2]
    padded = np.pad(
        image.astype("f8"), [((rows - 1) // 2, rows // 2), ((columns - 1) // 2, columns // 2), (0, 0)], "edge"
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, (rows, columns), (0, 1))
    weights = np.broadcast_to(np.atleast_3d(kernel), (rows, columns, image.shape[2]))
    return np.einsum("yxcij,ijc->yxc", windows, weights[::-1, ::-1])


def bokeh(warpline, image, *flags):
    warpline("run", "bokeh", "--image", image, "--output", "out.npy", *flags)
    return np.load("out.npy")


def read(warpline, image, *flags):
    return bokeh(warpline, image, "--radius", 0, *flags)


def save_exr(name, channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(name)


@pytest.mark.parametrize("shape", [(4, 7), (5, 2, 3), (30, 31)])
def test_a_kernel_file_is_normalised_and_convolved(warpline, shape):
    image, kernel = RANDOM.random((40, 50, 3), "f4"), RANDOM.random(shape)
    np.save("image.npy", image)
    np.save("kernel.npy", kernel)
    found = bokeh(warpline, "image.npy", "--kernel", "kernel.npy")
    np.testing.assert_allclose(found, convolved(image, kernel / kernel.sum((0, 1))), rtol=1e-5)


def test_an_aperture_is_saved_as_the_kernel_that_it_is(warpline):
    image = RANDOM.random((40, 50, 3), "f4")
    image[20, 20] = 1e7
    np.save("image.npy", image)
    found = bokeh(warpline, "image.npy", "--aperture", "HEXAGON", "--radius", 13.4, "--save_kernel", "kernel.npy")
    np.testing.assert_allclose(found, convolved(image, np.load("kernel.npy")), rtol=1e-5)
    np.testing.assert_allclose(bokeh(warpline, "image.npy", "--kernel", "kernel.npy"), found, rtol=1e-5)


def test_a_picture_is_a_kernel_in_linear_light(warpline):
    np.save("image.npy", image := RANDOM.random((20, 20, 3), "f4"))
    for mode in ("L", "RGBA"):
        picture = Image.fromarray(COLOURS).convert(mode)
        picture.save("kernel.png")
        kernel = linear(np.asarray(picture.convert("RGB")) / 255)
        expected = convolved(image, kernel / kernel.sum((0, 1)))
        np.testing.assert_allclose(bokeh(warpline, "image.npy", "--kernel", "kernel.png"), expected, rtol=1e-5)


def test_eight_bits_come_back_as_they_went_in(warpline):
    Image.fromarray(COLOURS).save("in.PNG")
    warpline("run", "bokeh", "--image", "in.PNG", "--radius", 0)
    assert (np.asarray(Image.open("bokeh.png").convert("RGB")) == COLOURS).all()
    np.testing.assert_allclose(read(warpline, "in.PNG", "--exposure", 2), 4 * linear(COLOURS / 255), rtol=1e-6)


def test_png_of_every_kind(warpline):
    picture = Image.fromarray(COLOURS)
    for mode in ("L", "P", "1"):
        picture.convert(mode).save("in.png")
        expected = np.asarray(Image.open("in.png").convert("RGB" if mode == "P" else "L"))
        np.testing.assert_allclose(read(warpline, "in.png"), linear(expected / 255), rtol=1e-6)

    Image.fromarray(np.dstack([COLOURS, COLOURS[..., 0]])).save("in.png")
    alpha = COLOURS[..., :1] / 255
    np.testing.assert_allclose(read(warpline, "in.png"), np.dstack([linear(COLOURS / 255) * alpha, alpha]), rtol=1e-6)

    Image.fromarray(deep := RANDOM.integers(0, 65536, (5, 6), np.uint16)).save("in.png")
    np.testing.assert_allclose(read(warpline, "in.png"), linear(deep / 65535), rtol=1e-6)
    np.testing.assert_allclose(read(warpline, "in.png", "--set", "image.encoding=linear"), deep / 65535, rtol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_upright(warpline, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(COLOURS).save("in.jpg", exif=exif, quality=95, subsampling=0, progressive=orientation % 2)
    expected = linear(np.asarray(ImageOps.exif_transpose(Image.open("in.jpg"))) / 255)
    np.testing.assert_allclose(read(warpline, "in.jpg"), expected, atol=0.03)


def test_float_images_are_linear(warpline):
    light = (RANDOM.random((9, 7, 3)) * 100).astype("f2")
    save_exr("in.exr", {"RGB": light})
    assert (read(warpline, "in.exr") == light).all()

    rgbe = RANDOM.integers(120, 140, (3, 5, 4), np.uint8)
    Path("in.hdr").write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 3 +X 5\n" + rgbe.tobytes())
    np.testing.assert_allclose(read(warpline, "in.hdr"), rgbe[..., :3] * 2.0 ** (rgbe[..., 3:] - 136.0))


def test_files_cut_short_are_refused(warpline):
    Image.fromarray(COLOURS).save("in.png")
    Image.fromarray(COLOURS).save("in.jpg", quality=100)
    save_exr("in.exr", {"RGB": COLOURS.astype("f4")})
    np.save("in.npy", COLOURS)
    Path("in.hdr").write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 30 +X 5\n" + bytes([128] * 600))
    for file in sorted(Path().glob("in.*")):
        read(warpline, file)
        for kept in (0, 20, -100):
            Path("short").write_bytes(file.read_bytes()[:kept])
            assert "short" in warpline.fails("run", "bokeh", "--image", "short"), file


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--radius", 513], "radius"),
        (["--kernel", "in.npy", "--radius", 3], "not both"),
        (["--kernel", "nan.npy"], "NaN"),
        (["--kernel", "pair.npy"], "2 channels"),
        (["--blades", 5], "polygon"),
        (["--aperture", "disc", "--method", "hexagon"], "needs the plain aperture"),
    ],
)
def test_contradictions_are_named(warpline, flags, message):
    np.save("in.npy", COLOURS)
    np.save("nan.npy", np.full((3, 3), np.nan))
    np.save("pair.npy", np.ones((3, 3, 2)))
    assert message in warpline.fails("run", "bokeh", "--image", "in.npy", *flags)


def test_depth_has_a_stated_unit(warpline):
    millimetres = RANDOM.integers(500, 5000, COLOURS.shape[:2], np.uint16)
    Image.fromarray(COLOURS).save("in.png")
    Image.fromarray(millimetres).save("depth.png")
    save_exr("depth.exr", {"Z": (millimetres / 1000).astype("f4")})
    lens = ["run", "dof", "--image", "in.png", "--focus", 1, "--focal_length", 100, "--f_number", 0.5]
    expected = 200 * 100 / 900 * (1 - 1000 / millimetres) / 2 * 17 / 36
    for depth in (["depth.png", "--depth_unit", "mm"], ["depth.png", "--depth_unit", 0.001], ["depth.exr"]):
        warpline(*lens, "--depth", *depth, "--circles", "circles.npy")
        np.testing.assert_allclose(np.load("circles.npy"), expected, atol=1e-4)
    assert "--depth_unit" in warpline.fails(*lens, "--depth", "depth.png")
    np.save("small.npy", np.ones((4, 4)))
    assert "(4, 4)" in warpline.fails(*lens, "--depth", "small.npy")


def test_a_rendered_mesh_goes_through_an_aperture(warpline):
    nodes = {
        "scene": {"pass": "load_mesh", "path": "square.ply"},
        "draw": {"pass": "rasterize", "mesh": "@scene", "size": "64x48"},
        "blur": {"pass": "convolve", "image": "@draw.color", "aperture": "hexagon", "radius": 12},
    }
    dumps = ["--dump", "draw.color=sharp.npy", "--dump", "blur=out.npy", "--dump", "blur.kernel=kernel.npy"]
    warpline("run", write_json("lens.json", {"version": 1, "nodes": nodes}), *dumps)
    np.testing.assert_allclose(np.load("out.npy"), convolved(np.load("sharp.npy"), np.load("kernel.npy")), rtol=1e-5)


@pytest.mark.parametrize("pipeline", ["blur", "bloom"])
def test_blurs_spread_a_point_and_keep_its_light(warpline, pipeline):
    np.save("in.npy", np.pad([[1.0]], 40))
    warpline("run", pipeline, "--image", "in.npy", "--radius", 4, "--output", "out.npy")
    found = np.load("out.npy")
    assert found.sum() == pytest.approx(1, 1e-5)
    assert found[40, 43] > 0


@pytest.mark.large
def test_the_sheet_measures_every_method_against_the_truth(warpline):
    warpline("run", "dof_sheet", "--size", "240x135", "--views", 24, "--output", "sheet.png", "--report", "report.json")
    truth, pinhole, *methods = json.loads(Path("report.json").read_text())["methods"]
    assert truth["rms_error"] == 0
    assert len(methods) == 4
    assert all(0 < method["rms_error"] < pinhole["rms_error"] / 2 for method in methods)


def test_the_true_lens_focuses_on_a_pixel(warpline):
    shot = ["run", "dof_truth", "--mesh", "square.ply", "--size", "32x32", "--views", 16, "--f_number", 0.02]
    shot += ["--background", "0,0,0,0", "--output", "out.npy"]
    warpline(*shot)
    warpline(*shot, "--camera", "camera.json")
    np.testing.assert_allclose(np.load("out.npy")[..., 3], square_mask(), atol=1e-6)
    warpline(*shot, "--camera", "camera.json", "--focus_pixel", "0,0")
    alpha = np.load("out.npy")[..., 3]
    assert 0.2 < alpha[16, 11] < 0.5 < alpha[16, 12] < 0.8


def test_a_night_panorama_keeps_the_rule(warpline, data):
    panorama = data / "images/st_peters_square_night_1k.hdr"
    image = read(warpline, panorama)
    assert image.max() == 10752
    for aperture in ("hexagon", "disc"):
        found = bokeh(warpline, panorama, "--aperture", aperture, "--radius", 14, "--save_kernel", "kernel.npy")
        np.testing.assert_allclose(found[200:300], convolved(image[180:320], np.load("kernel.npy"))[20:-20], rtol=1e-5)

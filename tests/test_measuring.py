import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import flip_evaluator
import numpy as np
import pytest
from conftest import BUILD, ROOT, write_json
from helpers import SQUARE, pipeline
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

WANG = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}


def compared(warpline, *words):
    return json.loads(warpline("compare", *words, "--json"))


def picture_pair(seed, shape=(53, 77, 3)):
    random = np.random.default_rng(seed)
    blocks = random.random((shape[0] // 9 + 1, shape[1] // 9 + 1, 3)).repeat(9, 0).repeat(9, 1)[: shape[0], : shape[1]]
    return blocks, np.clip(np.roll(blocks, seed, 1) + random.normal(0, 0.03, shape), 0, 1)


@pytest.mark.parametrize("seed", [0, 1, 5])
def test_image_metrics_equal_independent_ones(warpline, seed):
    a, b = ((255 * image).astype(np.uint8) for image in picture_pair(seed))
    Image.fromarray(a).save("a.png")
    Image.fromarray(b).save("b.png")
    found = compared(warpline, "a.png", "b.png", "--difference", "map.npy")
    errors, mean, _ = flip_evaluator.evaluate("a.png", "b.png", "LDR", applyMagma=False)
    assert found["psnr"] == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-3)
    assert found["ssim"] == pytest.approx(structural_similarity(a, b, channel_axis=2, **WANG), abs=1e-4)
    assert found["flip"] == pytest.approx(mean, abs=1e-4)
    np.testing.assert_allclose(np.load("map.npy"), errors.squeeze(), atol=2e-3)


def test_bright_images_get_hdr_flip(warpline):
    a, b = ((2 ** (12 * image**3 - 4)).astype(np.float32) for image in picture_pair(1))
    np.save("a.npy", a)
    np.save("b.npy", b)
    found = compared(warpline, "a.npy", "b.npy")
    assert found["flip_is_hdr"]
    assert found["flip"] == pytest.approx(flip_evaluator.evaluate(a, b, "HDR", inputsRGB=False)[1], abs=1e-3)


def test_depth_is_plain_numbers(warpline):
    a, b = ((1000 + 5 * image[..., 0]).astype(np.float32) for image in picture_pair(1))
    np.save("a.npy", a)
    np.save("b.npy", b)
    found, a, b = compared(warpline, "a.npy", "b.npy"), a.astype(float), b.astype(float)
    assert "flip" not in found
    assert found["psnr"] == pytest.approx(peak_signal_noise_ratio(a, b, data_range=np.ptp(a)), abs=1e-3)
    assert found["ssim"] == pytest.approx(structural_similarity(a, b, data_range=np.ptp(a), **WANG), abs=1e-4)
    assert warpline.call("compare", "a.npy", "b.npy", "--min-psnr", 60).returncode == 2
    assert "PSNR: inf" in warpline("compare", "a.npy", "a.npy", "--min-psnr", 60)
    assert "--max-flip" in warpline.fails("compare", "a.npy", "b.npy", "--max-flip", 1)
    b[3, 4] = np.nan
    np.save("nan.npy", b)
    np.save("small.npy", b[:2])
    assert "column 4, row 3" in warpline.fails("compare", "a.npy", "nan.npy")
    assert "sizes differ" in warpline.fails("compare", "a.npy", "small.npy")


def test_voxels_get_iou(warpline):
    a, b = np.random.default_rng(2).random((2, 9, 35, 41)) < 0.4
    a[:8, :8] = True
    np.save("a.npy", a)
    np.save("b.npy", b.astype(np.uint8))
    assert compared(warpline, "a.npy", "b.npy")["iou"] == pytest.approx((a & b).sum() / (a | b).sum(), rel=1e-12)
    assert warpline.call("compare", "a.npy", "b.npy", "--min-iou", 0.9).returncode == 2


def results(file, version="1", **cases):
    """As the first release wrote them."""
    runs = [
        {
            "run_name": f"{name}/iterations:1/manual_time",
            "real_time": time,
            "time_unit": "ms",
            "raster.fine": time / 2e3,
        }
        for name, times in cases.items()
        for time in times
    ]
    runs += [runs[0] | {"aggregate_name": "cv", "scratch": float("nan")}]
    return write_json(file, {"context": {"warpline_format": version, "device": "cpu"}, "benchmarks": runs})


def test_times_gate_beyond_their_noise(warpline):
    base = results("base.json", a=[0.99, 1, 1.01], b=[2, 2, 2])
    slower = results("slower.json", a=[1.19, 1.2, 1.21], b=[1, 1, 1])
    first, second = compared(warpline, base, slower, "--max-ratio", 1.3)["cases"]
    assert (first["ratio"], first["stages"]["raster.fine"], second["ratio"]) == pytest.approx((1.2, 1.2, 0.5))
    assert 0.01 < first["noise"] < 0.05
    assert warpline.call("compare", base, slower).returncode == 2
    assert warpline.call("compare", base, results("noisy.json", a=[0.8, 1.2, 1.6], b=[2])).returncode == 0
    missing = warpline.call("compare", base, results("fewer.json", a=[1]))
    assert (missing.returncode, "b is missing" in missing.stderr) == (2, True)
    assert "warpline_format" in warpline.fails("compare", base, results("later.json", "2", a=[1]))
    assert "camera.json" in warpline.fails("compare", base, "camera.json")


def test_bench_gives_memory_a_graph_and_a_trace(warpline):
    flags = ("--benchmark_repetitions=3", "--benchmark_out=out.json", "--trace", "trace.json")
    assert re.search(r"raster\.setup +[\d.]+ +[\d.]+%", warpline("bench", "visibility", *SQUARE, *flags))
    found = json.loads(Path("out.json").read_text())
    assert "draw=rasterize(scene,view)" in found["context"]["graph"]
    assert found["benchmarks"][0]["peak_memory"] >= found["benchmarks"][0]["memory"] > 32 * 32 * 8
    launches = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert (launches[-1]["name"], launches[-1]["args"]["node"]) == ("resolve.ids", "draw")
    for launch in launches:
        assert launch["ts"] == max([0] + [launches[i]["ts"] + launches[i]["dur"] for i in launch["args"]["after"]])
    (case,) = compared(warpline, "out.json", "out.json")["cases"]
    assert (case["ratio"], list(case["stages"])[:2]) == (1, ["raster.clear", "raster.setup"])


def rows_of(folder):
    with Path(folder, "sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_sweep_covers_its_grid_and_resumes(warpline):
    command = ("sweep", "render", *SQUARE, "--vary", "samples=1:4:x2", "--vary", "background=0,0,0|1,1,1")
    command += ("--against", "samples=4", "--out", "s")
    assert "earlier" not in warpline(*command)
    rows = rows_of("s")
    assert [(row["samples"], row["background"]) for row in rows] == [(s, b) for s in "124" for b in ("0,0,0", "1,1,1")]
    assert all(float(row["seconds"]) > 0 and float(row["raster.fine"]) > 0 for row in rows)
    assert (rows[-1]["psnr"], float(rows[-1]["flip"])) == ("inf", 0)

    journal = Path("s/journal.jsonl")
    journal.write_text(journal.read_text()[:-30])
    assert warpline(*command).count("earlier") == 5
    assert rows_of("s")[:5] == rows[:5]
    assert warpline(*command).count("earlier") == 6
    assert "earlier" not in warpline(*command, "--restart")
    Path("square.ply").write_text(Path("square.ply").read_text().replace("-1 1 0", "-1 2 0"))
    assert "earlier" not in warpline(*command)
    assert len(compared(warpline, "s", "s")["cases"]) == 6


def test_a_png_reference_adds_no_error_of_its_own(warpline):
    warpline("run", "render", *SQUARE)
    warpline("sweep", "render", *SQUARE, "--vary", "exposure=0,1", "--reference", "render.png")
    assert [float(row["flip"]) > 0 for row in rows_of("render_sweep")] == [False, True]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([], "--vary"),
        (["--vary", "cull=back,sideways"], "sideways"),
        (["--vary", "cul=back"], "did you mean 'cull'"),
        (["--vary", "size=8x8"], "twice"),
        (["--vary", "draw.time=1:9:0"], "range"),
        (["--vary", "draw.time=1:9000", "--vary", "draw.slope_bias=1:9"], "at most 20000"),
    ],
)
def test_a_wrong_sweep_is_refused_before_any_work(warpline, flags, named):
    assert named in warpline.fails("sweep", "visibility", *SQUARE, *flags)


@pytest.mark.parametrize(
    ("name", "flags", "points"),
    [
        ("raster_stages", ("--size", "64x36", "--vary", "detail=4,16"), 6),
        ("voxel_times", ("--resolution", 16, "--set", "knot.detail=4"), 5),
        ("transparency_errors", ("--size", "48x32", "--set", "knot.detail=3"), 11),
        ("bokeh_times", ("--size", "48x32", "--radius", 8), 5),
    ],
)
def test_experiments_run(warpline, name, flags, points):
    warpline("sweep", name, *flags, "--repetitions", 1)
    rows = rows_of(name + "_sweep")
    assert sum(float(row["seconds"]) > 0 for row in rows) == points
    if name == "transparency_errors":
        errors = {row["method"]: float(row["flip"]) for row in rows}
        assert errors["depth_peeling"] < 1e-3 < errors["unsorted"]


def in_browser(page, script=""):
    """The page's elements once its own script, and then this one, have run."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    Path("tested.html").write_text(Path(page).read_text() + f"<script>{script}</script>")
    offline = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", "--user-data-dir=profile", *offline, "--dump-dom"]
    dom = subprocess.check_output([*command, Path("tested.html").resolve().as_uri()], text=True, timeout=120)
    return re.sub(r"<script.*?</script>", "", dom, flags=re.DOTALL)


def test_users_text_stays_text(warpline):
    odd = '=<img src=x onerror="document.body.remove()">,<!--<script>.ply'
    shutil.copy("square.ply", odd)
    nodes = {
        "scene": {"pass": "load_mesh", "path": "$mesh"},
        "draw": {"pass": "rasterize", "mesh": "@scene", "size": "16x16"},
    }
    write_json("p.json", pipeline(nodes, {"mesh": None}, about="</script><b>bold</b>"))
    result = warpline.call("sweep", "p.json", "--vary", f"mesh={odd}|absent.ply", "--pictures")
    assert (result.returncode, "1 of 2 points failed" in result.stderr) == (1, True)
    good, failed = rows_of("p_sweep")
    assert (good["mesh"], "absent.ply" in failed["error"]) == ("'" + odd, True)
    warpline("report", "p_sweep", "--title", "</title><u>mine</u>")
    assert not re.search("<(b|u)>|<img src=x", Path("report.html").read_text())
    dom = in_browser("report.html")
    assert not re.search(r'<(b|u|img src="x")', dom.replace("<body", ""))
    assert all(html.escape(text, quote=False) in dom for text in (odd, "<b>bold</b>", "<u>mine</u>"))


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL | re.MULTILINE)
    path = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", "".join(blocks)], check=True, cwd=folder, env=os.environ | path)
    return folder


@pytest.mark.large
def test_the_tutorial_runs_word_for_word(tutorial, monkeypatch):
    monkeypatch.chdir(tutorial)
    errors = [float(row["flip"]) for row in rows_of("sweep")]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > 5 * errors[-1] > 0
    assert np.asarray(Image.open("difference.png"))[..., :3].max() > 50


@pytest.mark.large
def test_the_tutorials_report_works_in_a_browser(tutorial, monkeypatch):
    monkeypatch.chdir(tutorial)
    dom = in_browser(
        "report.html",
        """const range = document.querySelector(".slider input");
        range.value = 20;
        range.dispatchEvent(new Event("input"));
        onload = () => document.body.append("widths " + [...document.images].map(image => image.naturalWidth));""",
    )
    assert "inset(0px 0px 0px 20%)" in dom
    assert "widths 640,640,640,640" in dom
    assert (dom.count("<circle"), dom.count('class="node"')) == (12, 15)
    assert "resolve.color" in dom
    assert "crc32 of bands.cuh" in dom

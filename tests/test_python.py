"""The Python module, on every array library that is installed, against closed forms and the command line."""

import gc
import importlib
import inspect
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import CAMERA, square_mask, write_json

VERTICES = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], "f4")
FACES = np.array([[0, 1, 2], [0, 2, 3]], "i4")
SMALL = {"size": (32, 32)}
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def need(package, gpu=False):
    if gpu and os.environ.get("WARPLINE_REQUIRE_GPU"):
        return importlib.import_module(package)
    module = pytest.importorskip(package)
    if gpu and not module.cuda.is_available():
        pytest.skip("needs a GPU")
    return module


class Library:
    def __init__(self, name):
        self.name = name
        self.module = need(name.split()[0], gpu=name in ("torch cuda", "cupy"))

    def __call__(self, array):
        return self.module.asarray(array, **({"device": "cuda"} if self.name == "torch cuda" else {}))

    def back(self, array):
        """To NumPy, having checked that it is of this library and on its device."""
        own = self(np.zeros(1, "f4"))
        assert type(array) is type(own)
        assert array.__dlpack_device__() == own.__dlpack_device__()
        if self.name == "array_api_strict":
            return np.from_dlpack(array)
        return array.get() if self.name == "cupy" else np.asarray(array.cpu() if "torch" in self.name else array)


@pytest.fixture(params=["numpy", "array_api_strict", "torch", "torch cuda", "cupy", "jax.numpy"])
def xp(request):
    return Library(request.param)


def box(low, high):
    corners = np.array([[(low, high)[i >> axis & 1][axis] for axis in range(3)] for i in range(8)], "f4")
    quads = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]], "i4")
    return corners, np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


def test_a_mesh_that_changes_on_every_call(wl, xp):
    faces = xp(FACES)
    shifts = [0, 0, 0.25, 1, -3, 0]
    results = [wl.rasterize((xp(VERTICES + np.float32([x, 0, 0])), faces), CAMERA, **SMALL) for x in shifts]
    for x, (ids, depth) in zip(shifts, results, strict=True):
        mask = square_mask(left=int(12 + 4 * x))
        assert xp.back(ids).dtype == np.int32
        assert np.array_equal(xp.back(ids) >= 0, mask)
        assert np.allclose(xp.back(depth), 4 * mask)


@pytest.mark.parametrize("resolution", [7, 40])
def test_voxels_of_a_box(wl, xp, resolution):
    low, high = np.array([1.2, 0.7, 2.1]), np.array([5.1, 2.9, 6.3])
    mesh = tuple(map(xp, box(low, high)))
    cells, (origin, side) = wl.voxelize(
        mesh, resolution=resolution, bounds=np.array([0, 0, 0, 6, 4, 7]), mode="solid", outputs=("output", "grid")
    )
    assert (origin, side) == ((0, 0, 0), pytest.approx(7 / resolution))
    centres = (np.stack(np.indices(cells.shape), -1) + 0.5) * side
    assert xp.back(cells).dtype == bool
    assert np.array_equal(xp.back(cells), ((centres > low) & (centres < high)).all(-1))


def test_sort_fragments(wl, xp):
    random = np.random.default_rng(1)
    offsets = np.concatenate([[0], np.cumsum(random.integers(0, 90, 50))]).astype("i4")
    keys = random.integers(0, 20, offsets[-1] + 1).astype("f4")
    order = np.lexsort((keys[1:], np.repeat(np.arange(50), np.diff(offsets))))
    # The slice does not start at a multiple of 16 bytes.
    found = wl.sort_fragments(xp(keys)[1:], xp(offsets))
    assert np.array_equal(xp.back(found[0]), keys[1:][order])
    assert np.array_equal(xp.back(found[1]), order)


def test_bokeh_follows_its_image_and_its_kernel(wl, xp):
    random = np.random.default_rng(2)
    kernels = random.random((2, 3, 5), "f4")
    for kernel in (kernels[0], kernels[0], kernels[1]):
        image = random.random((20, 30, 3), "f4")
        padded = np.pad(image, [(1, 1), (2, 2), (0, 0)], "edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 5), (0, 1))
        expected = (windows * kernel[::-1, ::-1]).sum((-2, -1)) / kernel.sum()
        assert np.allclose(xp.back(wl.bokeh(xp(image), xp(kernel))), expected, rtol=1e-3)


def test_any_layout_and_type(wl, xp):
    wide = xp(np.pad(VERTICES, [(0, 0), (0, 2)]))
    for vertices, faces in [(wide[:, :3], FACES), (xp(VERTICES.astype("f8")), FACES.astype("i8"))]:
        for indices in (faces, faces.astype("u1")):
            ids = wl.rasterize((vertices, xp(indices)), CAMERA, outputs="ids", **SMALL)
            assert np.array_equal(xp.back(ids) >= 0, square_mask())


def test_a_pipeline_gives_what_its_files_hold(wl, warpline, xp):
    warpline("run", "render", "--mesh", "square.ply", "--camera", "camera.json", "--size", "32x32", "--output", "a.npy")
    files = set(Path().iterdir())
    found = wl.run("render", mesh=(xp(VERTICES), xp(FACES)), camera=CAMERA, **SMALL)
    assert list(found) == ["output"]
    assert np.allclose(xp.back(found["output"]), np.load("a.npy"), atol=1e-5)
    found = wl.run("visibility", mesh="square.ply", camera=Path("camera.json"), like=xp(FACES), **SMALL)
    assert np.array_equal(xp.back(found["ids"]) >= 0, square_mask())
    assert set(Path().iterdir()) == files


def test_voxel_values_and_voxel_inputs(wl, warpline):
    warpline("run", "voxelize", "--mesh", "square.ply", "--resolution", 5, "--normals", "n.npy", "--distance", "d.npy")
    found = wl.run("voxelize", mesh=(VERTICES, FACES), resolution=5, outputs=("normals", "distance", "output"))
    assert np.array_equal(found["normals"], np.load("n.npy"))
    assert np.array_equal(found["distance"], np.load("d.npy"))
    again = wl.run("voxel_files", voxels=found["output"], outputs="distance")
    assert np.allclose(again["distance"] * 2 / 5, np.load("d.npy"))


def test_own_pipelines_files_and_parameters_are_read_again(wl, warpline):
    nodes = {
        "finer": {"pass": "subdivide", "mesh": "$mesh", "rounds": 1},
        "draw": {"pass": "rasterize", "mesh": "@finer", "camera": "$camera", "size": "32x32"},
        "save": {"pass": "save", "data": "@draw.ids", "path": "$ids"},
    }
    write_json("own.json", {"version": 1, "params": {"mesh": None, "camera": None, "ids": None}, "nodes": nodes})
    for rounds in (0, 1):
        ids = wl.run("own.json", mesh=(VERTICES, FACES), camera=CAMERA, outputs="draw.ids", **{"finer.rounds": rounds})
        assert ids["draw.ids"].max() == 2 * 4**rounds - 1
    for distance, side in ((4, 8), (2, 16)):
        write_json("camera.json", CAMERA | {"eye": [0, 0, distance]})
        assert (wl.run("visibility", mesh="square.ply", camera="camera.json", **SMALL)["ids"] >= 0).sum() == side**2
        assert wl.run("own.json", mesh="square.ply", camera="camera.json", ids="ids.npy") == {}
        assert (np.load("ids.npy") >= 0).sum() == side**2


def test_cameras_scenes_and_vertex_colours(wl, warpline):
    scene = wl.load_mesh("square.ply")
    vertices, faces = scene.triangles()
    assert np.array_equal(vertices[faces], VERTICES[FACES])
    ids = wl.rasterize(scene, [CAMERA, CAMERA | {"eye": np.array([0, 0, 2.0])}], outputs="ids", **SMALL)
    assert (ids >= 0).sum((1, 2)).tolist() == [64, 256]
    assert wl.rasterize((VERTICES, FACES), {"orbit": 3}, outputs="depth", **SMALL).shape == (3, 32, 32)
    green = wl.Mesh(VERTICES, FACES, colors=np.tile([0.0, 1, 0, 1], (4, 1)))
    color = wl.rasterize(green, CAMERA, lit=False, outputs="color", **SMALL)
    assert color[16, 16, 1] > 0.5
    assert color[16, 16, 0] == 0
    assert np.array_equal(wl.transparency(green, CAMERA, outputs="counts", **SMALL), square_mask())


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 3e6), ("f8", 1e12)])
def test_a_mesh_far_from_the_origin_keeps_its_precision(wl, dtype, offset):
    camera = CAMERA | {"eye": [offset + 0.3, offset, offset + 4], "target": [offset + 0.3, offset, offset]}
    ids = wl.rasterize(((VERTICES.astype(dtype) + offset), FACES), camera, outputs="ids", size=(320, 320))
    assert np.array_equal(np.flatnonzero((ids >= 0).any(0)), np.arange(108, 188))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mesh": (VERTICES, FACES + 2)}, "mesh: an index is out of range"),
        ({"mesh": (VERTICES, FACES.astype("i8") - 1)}, "mesh: an index is out of range"),
        ({"mesh": (VERTICES, FACES.astype("i8") + 2**32)}, "mesh: an index is out of range"),
        ({"mesh": (VERTICES[:, :2], FACES)}, r"vertices must be .* \(4, 2\)"),
        ({"mesh": (VERTICES, FACES.astype("f4"))}, "faces must be integers"),
        ({"mesh": (VERTICES, FACES, VERTICES[:3])}, "normals must be"),
        ({"mesh": VERTICES}, "mesh: expected a mesh"),
        ({"mesh": "missing.ply"}, "missing.ply"),
        ({"mesh": None}, "'mesh' is required"),
        ({"camera": {"eey": [0, 0, 1]}}, "did you mean 'eye'"),
        ({"szie": (8, 8)}, "did you mean 'size'"),
        ({"size": (0, 8)}, "size"),
        ({"outputs": "detph"}, "did you mean 'depth'"),
        ({"outputs": "frame"}, "not an array"),
        ({"device": "cuda:99"}, "cuda:99"),
    ],
)
def test_errors_are_exceptions_and_the_next_call_works(wl, arguments, message):
    good = {"mesh": (VERTICES, FACES), "camera": CAMERA, "outputs": "ids", **SMALL}
    wl.rasterize(**good)
    with pytest.raises(wl.Error, match=message):
        wl.rasterize(**good | arguments)
    assert np.array_equal(wl.rasterize(**good) >= 0, square_mask())


def test_wrong_python_types_and_full_memory(wl):
    for call in (
        lambda: wl.rasterize((VERTICES, [[0, 1, 2]])),
        lambda: wl.rasterize((VERTICES, FACES), size=object()),
        lambda: wl.rasterize((VERTICES, FACES), time=float("nan")),
        lambda: wl.rasterize((VERTICES, FACES), mesh=(VERTICES, FACES)),
        lambda: wl.rasterize((VERTICES.astype("c8"), FACES)),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(wl.Error, match="float32"):
        wl.sort_fragments(np.zeros(4), np.array([0, 4]))
    with pytest.raises(MemoryError):
        wl.rasterize((VERTICES, FACES), {"orbit": 200}, size=(32768, 32768))


def test_empty_arrays(wl, xp):
    assert (xp.back(wl.rasterize((xp(VERTICES[:0]), xp(FACES[:0])), CAMERA, **SMALL)[0]) == -1).all()
    assert xp.back(wl.sort_fragments(xp(np.zeros(0, "f4")), xp(np.zeros(1, "i4")))[0]).shape == (0,)


def test_results_outlive_the_caches(wl, xp):
    ids = wl.rasterize((xp(VERTICES), xp(FACES)), CAMERA, outputs="ids", **SMALL)
    wl.release()
    gc.collect()
    wl.rasterize((xp(2 * VERTICES), xp(FACES)), CAMERA, outputs="ids", **SMALL)
    assert np.array_equal(xp.back(ids) >= 0, square_mask())


def test_the_gil_is_released(wl):
    state = []

    def draw():
        state.append("inside")
        wl.rasterize((VERTICES, FACES), CAMERA, size=(2000, 2000), device="cpu")
        state.append("after")

    wl.rasterize((VERTICES, FACES), CAMERA, **SMALL)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # This thread runs again only if the other lets it.
    try:
        thread = threading.Thread(target=draw)
        thread.start()
        seen = list(state)
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == ["inside"]


def test_threads_call_at_once(wl):
    def left_edge(shift):
        ids = wl.rasterize((VERTICES + np.float32([shift / 4, 0, 0]), FACES), CAMERA, outputs="ids", **SMALL)
        return (ids >= 0).any(0).argmax()

    shifts = [i % 12 for i in range(48)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(left_edge, shifts)) == [12 + shift for shift in shifts]


def test_signatures_come_from_the_passes(wl, warpline):
    listed = [line.split()[1] for line in warpline("list", "rasterize").splitlines() if line.startswith("  param")]
    parameters = inspect.signature(wl.rasterize).parameters
    assert set(listed) < set(parameters)
    assert parameters["samples"].default == 1
    assert parameters["cull"].default == "none"


@pytest.mark.parametrize("own_stream", [False, True])
def test_pytorch_streams_keep_their_order_and_nothing_is_copied(wl, own_stream):
    torch = need("torch", gpu=True)
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else torch.cuda.current_stream()):
        start, faces = torch.asarray(VERTICES, device="cuda"), torch.asarray(FACES, device="cuda").long()
        vertices, copies = start.clone(), []
        for shift in range(5):
            torch.cuda._sleep(20_000_000)
            vertices[:, 0] = start[:, 0] + shift / 4
            allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
            ids = wl.rasterize((vertices, faces), CAMERA, outputs="ids", **SMALL)
            assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
            # The result is dropped while its reader still waits to run.
            torch.cuda._sleep(20_000_000)
            copies.append(ids.clone())
            del ids
        for shift, ids in enumerate(copies):
            assert np.array_equal(ids.cpu().numpy() >= 0, square_mask(left=12 + shift))


@pytest.mark.parametrize("own_stream", [False, True])
def test_cupy_streams_keep_their_order_and_nothing_is_copied(wl, own_stream):
    cupy = need("cupy", gpu=True)
    source = 'extern "C" __global__ void spin() { for (auto t = clock64(); clock64() - t < 20000000;) {} }'
    spin = cupy.RawKernel(source, "spin")
    with cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.Stream.null:
        moved = [cupy.asarray(VERTICES + np.float32([shift / 4, 0, 0])) for shift in range(5)]
        vertices, faces, copies = moved[0].copy(), cupy.asarray(FACES), []
        for source in moved:
            spin((1,), (1,), ())
            vertices[...] = source
            used = cupy.get_default_memory_pool().used_bytes()
            ids = wl.rasterize((vertices, faces), CAMERA, outputs="ids", **SMALL)
            assert cupy.get_default_memory_pool().used_bytes() == used
            spin((1,), (1,), ())
            copies.append(ids.copy())
            del ids
        for shift, ids in enumerate(copies):
            assert np.array_equal(ids.get() >= 0, square_mask(left=12 + shift))


@pytest.mark.parametrize(
    ("pipeline", "own"),
    [
        ("frame", {"probes": 2}),
        ("occlusion", {}),
        ("shadow_volumes", {}),
        ("stochastic", {}),
        ("tessellation", {}),
        ("points", {"surfels": 500}),
        ("voxel_light", {"resolution": 16}),
    ],
)
def test_a_staged_pipeline_takes_arrays_as_it_takes_files(wl, warpline, pipeline, own):
    camera = {"eye": [-3, 1, 3], "target": [0, 0, 0]}
    write_json("side.json", camera)
    own = own | {"size": "24x16"}
    for top in (1, 0.2):
        vertices = np.vstack([VERTICES, [[0, -1, 0], [0, -1, 1], [0, top, 0]]]).astype("f4")
        faces = np.vstack([FACES, [[4, 5, 6]]]).astype("i4")
        lines = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in faces + 1]
        Path("fin.obj").write_text("\n".join(lines))
        from_files = wl.run(pipeline, mesh="fin.obj", camera="side.json", **own)["output"]
        assert np.ptp(from_files) > 0
        np.testing.assert_allclose(
            wl.run(pipeline, mesh=(vertices, faces), camera=camera, **own)["output"], from_files, atol=1e-4
        )
        np.testing.assert_allclose(
            wl.run(pipeline, mesh="fin.obj", camera=camera, **own)["output"], from_files, atol=1e-4
        )


def test_each_call_is_a_first_frame_and_follows_its_camera_file(wl, warpline):
    scene = wl.load_mesh("square.ply")
    for distance in (4, 4, 3):
        write_json("camera.json", CAMERA | {"eye": [0.3, 0.1, distance]})
        given = wl.run("temporal_antialias", mesh=scene, camera="camera.json", **SMALL)["output"]
        np.testing.assert_array_equal(given, warpline.see("square.ply", port="output", pipeline="temporal_antialias"))

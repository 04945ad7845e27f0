"""A pipeline over a data set: here, or on a Dask cluster."""

import atexit
import dataclasses
import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from . import _core
from ._pipelines import locate
from ._types import File

_Inputs = Sequence[tuple[str, str]]
_Outcome = tuple[int, int, dict[str, str]]


@dataclasses.dataclass
class Tally:
    made: int = 0
    done_before: int = 0
    failed: dict[str, str] = dataclasses.field(default_factory=dict)  # each input's name and message


def batch(
    pipeline: File,
    inputs: File,
    into: File,
    *,
    client: Any = None,
    chunk: int = 512,
    each: str = "",
    match: str = "",
    shard: tuple[int, int] = (0, 1),
    device: str = "",
    workers: int = 0,
    **params: Any,
) -> Tally:
    """Does what `warpline batch` does. With a Dask `client`, its workers each take `chunk` inputs at a time.

    They must see the same files under the same absolute paths, those in `params` too.
    """
    if chunk < 1:
        raise ValueError("chunk must be at least 1")
    plan = (locate(pipeline), os.path.abspath(inputs), os.path.abspath(into), params, each, match, device, workers)
    work = _core.Batch(*plan)
    listed = work.list(*shard)
    chunks = [listed[first : first + chunk] for first in range(0, len(listed), chunk)]
    tally = Tally()
    for made, done_before, failed in map(work.run, chunks) if client is None else _spread(client, work, plan, chunks):
        tally.made += made
        tally.done_before += done_before
        tally.failed |= failed
    work.sweep()
    return tally


def _spread(client: Any, work: _core.Batch, plan: tuple[Any, ...], chunks: list[_Inputs]) -> Iterator[_Outcome]:
    import distributed

    dask: Any = distributed
    token = uuid.uuid4().hex
    sent: dict[Any, _Inputs] = {}
    finished = dask.as_completed(loop=client.loop)
    suspects: list[_Inputs] = []

    def submit(inputs: _Inputs) -> Any:
        return client.submit(_run_chunk, token, plan, list(inputs), pure=False)

    def send(inputs: _Inputs) -> None:
        future = submit(inputs)
        sent[future] = inputs
        finished.add(future)

    for inputs in chunks:
        send(inputs)
    for future in finished:
        inputs = sent.pop(future)
        try:
            yield future.result()
        except dask.KilledWorker:
            # Dask has tried it on several workers, and all died. Halving finds the input that is to blame.
            if len(inputs) > 1:
                send(inputs[: len(inputs) // 2])
                send(inputs[len(inputs) // 2 :])
            else:
                suspects.append(inputs)
    # Dask blames every task that a dead worker held, so each suspect is tried with nothing else under way.
    for inputs in suspects:
        try:
            yield submit(inputs).result()
        except dask.KilledWorker:
            name, message = inputs[0][1], "every worker that tried it died"
            work.note_failure(name, message)
            yield 0, 0, {name: message}
    client.run(_close, token)


# In a Dask worker: the batches that are under way, with their graphs and memory.
_open: dict[str, _core.Batch] = {}
_opening = threading.Lock()
atexit.register(_open.clear)


def _run_chunk(token: str, plan: tuple[Any, ...], inputs: _Inputs) -> _Outcome:
    with _opening:
        if token not in _open:
            _open.clear()
            _open[token] = _core.Batch(*plan)
        work = _open[token]
    return work.run(inputs)


def _close(token: str) -> None:
    _open.pop(token, None)


def local_cluster(workers: int | None = None) -> Any:
    """A Dask cluster on this machine's loopback, with one worker process for each GPU, or `workers` in turn on them."""
    import distributed

    dask: Any = distributed
    count = _core.count_gpus()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else [str(gpu) for gpu in range(count)]

    def worker(index: int) -> dict[str, Any]:
        environment = {"CUDA_VISIBLE_DEVICES": gpus[index % count]} if count else {}
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "nthreads": 1, "env": environment}
        return {"cls": dask.Nanny, "options": options}

    scheduler = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return dask.SpecCluster(
        {index: worker(index) for index in range(workers or max(count, 1))},
        scheduler={"cls": dask.Scheduler, "options": scheduler},
    )

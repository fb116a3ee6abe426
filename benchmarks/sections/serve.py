"""What a real row costs `blocksight serve` with its defaults, when an ordinary client sends it."""

import tempfile
from collections.abc import Sequence

import numpy as np
import tritonclient.grpc as triton

from benchmarks.data import data_folder, json_loads_us, rows_of
from benchmarks.load.drive import paired_ratio
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, Report, Run, Target
from blocksight.core.batches import batched
from blocksight.core.ports import LOOPBACK
from blocksight.core.schema import MODEL_NAME
from blocksight.planning.servers import Server, service

_FILES = ("2020-09-21_IT", "2021-08-17_US")
_ROWS_A_FILE = 400
_ROUNDS_FACTOR = 3


def measure(run: Run) -> Report:
    files = [next((data_folder() / "real").glob(f"{name}*.jsonl.gz")) for name in _FILES]
    rows = [row for file in files for row in rows_of(file)[:_ROWS_A_FILE]]
    ours, theirs = [], []
    # The default history file lies in the state folder, which must not be the user's own.
    with service("serve", env={"XDG_STATE_HOME": tempfile.mkdtemp(dir=run.scratch)}) as server:
        _serve_us(server, rows)
        for _ in range(_ROUNDS_FACTOR * run.rounds):
            theirs.append(json_loads_us(rows))
            ours.append(_serve_us(server, rows))
    ratio = paired_ratio(ours, theirs)
    lines = [
        [name, *(f"{value:.0f}" for value in np.percentile(costs, [0, 50, 100]))]
        for name, costs in (("`blocksight serve`", ours), ("`json.loads`", theirs))
    ]
    what = "`serve`'s CPU for a real row against `json.loads`, one tritonclient call at a time"
    return Report(
        table(["CPU a row, µs", "least", "median", "most"], lines),
        [Target(what, "at most 1 time", f"{ratio:.2f} times", ratio <= 1)],
    )


def _serve_us(server: Server, rows: Sequence[bytes]) -> float:
    started = server.tree.cpu_seconds()
    for batch in batched(rows, FULL_BATCH):
        tensor = triton.InferInput("measurement", [len(batch)], "BYTES")
        tensor.set_data_from_numpy(np.array(batch, dtype=object))
        with triton.InferenceServerClient(f"{LOOPBACK}:{server.ports.grpc}") as client:
            verdicts = client.infer(MODEL_NAME, [tensor]).as_numpy("verdict")
        if len(verdicts) != len(batch) or b"error" in verdicts:
            raise RuntimeError("the transformer could not read the rows")
    return (server.tree.cpu_seconds() - started) / len(rows) * 1e6

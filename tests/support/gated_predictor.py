"""The real predictor around a fixed runner that a test can hold up. Its score is the first feature."""

import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

POISON = 0.8125
"""A run that holds this score fails."""


class Gate:
    def __init__(self, folder):
        self._closed = Path(folder) / "closed"
        self._runs = Path(folder) / "runs"
        self.version = "gated"

    def command(self):
        self._runs.touch()
        return [sys.executable, "-P", __file__, "predictor"], {"GATE": str(self._runs.parent)}

    @contextmanager
    def closed(self):
        self._runs.write_text("")
        self._closed.touch()
        try:
            yield
        finally:
            self._closed.unlink()

    def runs(self):
        """The scores of each run that began since the gate last closed."""
        return [json.loads(line) for line in self._runs.read_text().split("\n")[:-1]]

    def run(self, tensors):
        from blocksight.core.runner import Scores

        score = np.nan_to_num(tensors["dns_nxdomain"])
        with self._runs.open("a") as runs:
            runs.write(f"{score.ravel().tolist()}\n")
        while self._closed.exists():
            time.sleep(0.01)
        if POISON in score:
            raise RuntimeError("a secret that no reply or log may hold")
        return Scores((score[:, 0] > 0.5).astype(np.int64), np.hstack([1 - score, score]), self.version)


if __name__ == "__main__":
    from blocksight.cli.main import main
    from blocksight_predictor.model_watch import ModelWatch

    runners = iter([Gate(os.environ["GATE"])])
    ModelWatch.load_if_changed = lambda _: next(runners, None)
    main()

"""One server in one cell of the comparison: its requests, the check of its answers, and its samples."""

import itertools
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from benchmarks.forest import RuntimeAlone
from benchmarks.load.drive import Rounds
from benchmarks.load.v2 import Encoding, Request, decode, encode, json_request
from benchmarks.load.workload import Workload
from benchmarks.run import PREDICTOR_CALLERS, Run
from blocksight.core.schema import FeatureMatrix, to_tensors
from blocksight.planning.servers import Server


@dataclass
class Entrant:
    server: Server
    model: str
    workload: Workload
    rounds: Rounds = field(default_factory=Rounds)

    def sample(self, run: Run) -> None:
        self.rounds.append(run.saturate(self.workload, [self.server], PREDICTOR_CALLERS))


@dataclass(frozen=True)
class Contender:
    title: str
    server: Server
    encodings: Sequence[Encoding]
    models: Sequence[str]
    speaks_v2: bool = True

    def enter(
        self, run: Run, encoding: Encoding, batches: Sequence[FeatureMatrix], alone: RuntimeAlone
    ) -> Entrant:
        """Check and warm each of its models, and enter the one that takes less CPU."""
        entries = [self._checked(model, encoding, batches, alone) for model in self.models]
        if len(entries) == 1:
            return entries[0]
        for entry in entries:
            entry.sample(run)
        best = min(entries, key=lambda entry: entry.rounds.cpu_us)
        best.rounds.clear()
        return best

    def _checked(
        self, model: str, encoding: Encoding, batches: Sequence[FeatureMatrix], alone: RuntimeAlone
    ) -> Entrant:
        requests = [self._request(model, encoding, batch) for batch in batches]
        workload = Workload(self.server.ports, encoding, len(batches[0]), itertools.cycle(requests).__next__)
        # Asked together, so that a batcher that mixes up its callers' rows is caught.
        with ThreadPoolExecutor(PREDICTOR_CALLERS) as callers:
            replies = list(callers.map(workload.ask, requests))
        for batch, reply in zip(batches, replies, strict=True):
            if self.speaks_v2:
                outputs = decode(encoding, reply)
                alone.check(batch, outputs["label"], outputs["probabilities"])
            else:
                columns = np.array(json.loads(reply.body))
                alone.check(batch, columns[:, 0], columns[:, 1:])
        return Entrant(self.server, model, workload)

    def _request(self, model: str, encoding: Encoding, batch: FeatureMatrix) -> Request:
        if self.speaks_v2:
            return encode(encoding, to_tensors(batch), model)
        return json_request(f"/{model}", {"features": batch.astype(float).round(3).tolist()})

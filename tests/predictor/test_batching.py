import asyncio
import threading

import numpy as np
import pytest

from blocksight.core.errors import ModelError
from blocksight.core.runner import Scores
from blocksight.core.schema import to_tensors
from blocksight.serving.server_metrics import ServerMetrics
from blocksight_predictor.batching import Batcher

NEVER = 600


class FixedRunner:
    """Its label is the row's status, so that each caller can tell its own rows."""

    def __init__(self, version="v1", before=lambda: None, spoil=lambda scores: scores):
        self.version, self.before, self.spoil = version, before, spoil
        self.sizes = []

    def run(self, tensors):
        status = tensors["http_status_code"].ravel()
        self.sizes.append(len(status))
        self.before()
        return self.spoil(Scores(status, np.zeros((len(status), 2), np.float32), self.version))


def rows(count, mark=0):
    return to_tensors(np.full((count, 12), mark, np.float32))


def run(scenario, threads=1, max_rows=200, delay=0):
    batcher = Batcher(threads, max_rows, delay, ServerMetrics("predictor", ("queue", "inference")))

    async def main():
        async with asyncio.timeout(60):
            return await scenario(batcher.submit)

    try:
        return asyncio.run(main())
    finally:
        batcher.close()


def test_batches_fill_up_to_the_limit_and_no_request_is_split():
    runner, sizes = FixedRunner(), [4, 5, 1, 3, 25, 2]
    answers = run(lambda submit: asyncio.gather(*(submit(rows(n, n), runner) for n in sizes)), max_rows=10)
    assert [answer.label.tolist() for answer in answers] == [[n] * n for n in sizes]
    assert runner.sizes == [10, 3, 25, 2]


@pytest.mark.parametrize(("delay", "sizes"), [(0, [1, 1, 1]), (NEVER, [3])])
def test_only_a_delay_makes_a_lone_request_wait(delay, sizes):
    runner = FixedRunner()

    async def scenario(submit):
        answers = []
        for _ in range(3):
            answers.append(submit(rows(1), runner))
            await asyncio.wait(answers[-1:], timeout=0.05 if delay else None)
        await asyncio.gather(*answers)

    run(scenario, max_rows=3, delay=delay)
    assert runner.sizes == sizes


def test_a_batch_that_never_fills_runs_after_the_delay():
    assert len(run(lambda submit: submit(rows(1), FixedRunner()), delay=0.02).label) == 1


def test_cancelled_requests_harm_no_neighbour():
    running, release = threading.Event(), threading.Event()
    runner = FixedRunner(before=lambda: (running.set(), release.wait(60)))

    async def scenario(submit):
        early, late, kept = (submit(rows(1, mark), runner) for mark in (1, 2, 3))
        early.cancel()
        await asyncio.to_thread(running.wait, 60)
        late.cancel()
        release.set()
        return await kept

    assert run(scenario).label.tolist() == [3] and runner.sizes == [2]


def test_requests_for_two_models_never_merge():
    runners = [FixedRunner("old"), FixedRunner("new")]
    answers = run(lambda submit: asyncio.gather(*(submit(rows(1), runner) for runner in runners)))
    assert [answer.model_version for answer in answers] == ["old", "new"]


def test_threads_run_at_the_same_time():
    runner = FixedRunner(before=threading.Barrier(2, timeout=30).wait)
    run(lambda submit: asyncio.gather(submit(rows(200), runner), submit(rows(200), runner)), threads=2)
    assert runner.sizes == [200, 200]


def test_threads_go_on_to_waiting_work_without_the_loop_and_skip_what_was_cancelled():
    started, release = threading.Semaphore(0), threading.Event()
    runner = FixedRunner(before=lambda: (started.release(), release.wait(60)))

    async def scenario(submit):
        answers = [submit(rows(size), runner) for size in (1001, 1002, 1003, 1004)]
        for _ in range(2):
            await asyncio.to_thread(started.acquire, timeout=60)
        answers.pop(2).cancel()
        release.set()
        assert started.acquire(timeout=30)  # This blocks the loop.
        await asyncio.gather(*answers)

    run(scenario, threads=2)
    assert sorted(runner.sizes) == [1001, 1002, 1004]


@pytest.mark.parametrize("output", ["label", "probabilities"])
@pytest.mark.parametrize("wrong", [None, np.zeros(7)], ids=["missing", "rows"])
def test_a_wrong_output_is_named(output, wrong):
    runner = FixedRunner(spoil=lambda scores: scores._replace(**{output: wrong}))
    with pytest.raises(ModelError, match=f"'{output}'"):
        run(lambda submit: submit(rows(2), runner))

"""One-row messages through a real RabbitMQ, worker and predictor, with and without coalescing."""

import signal
import sys
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.data import real_rows
from benchmarks.markdown import hardware_line, outcome, table
from blocksight.planning.processes import ProcessTree
from blocksight_transformer.example import EXAMPLE_MEASUREMENT

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import rabbitmq
from support.polling import wait_until
from support.services import predictor
from support.workers import RESULTS, Sender, worker

MESSAGES = 2000
ROUNDS = 3
TARGET = 3
MODES = {"no": ("--max_batch_size", 1, "--max_batch_delay_ms", 0), "yes": ()}


def drain(broker: Any, scorer: Any, folder: Path, bodies: list[bytes], flags: Any) -> list[float]:
    """Messages a second through a full queue, then the CPU µs a message of worker, predictor and broker."""
    history = Path(tempfile.mkdtemp(dir=folder)) / "history.db"
    with (
        worker(broker.url, folder, "--predictor_host", scorer.grpc, "--history", history, *flags) as running,
        closing(Sender(broker.url)) as sender,
    ):
        running.process.send_signal(signal.SIGSTOP)
        sender.send(*bodies)
        trees = [ProcessTree(part.process.pid) for part in (running, scorer, broker)]
        before, started = [tree.cpu_seconds() for tree in trees], time.perf_counter()
        running.process.send_signal(signal.SIGCONT)
        wait_until(lambda: sender.depth(RESULTS) >= len(bodies), "the replies", interval=0.01)
        seconds = time.perf_counter() - started
        used = [tree.cpu_seconds() - start for tree, start in zip(trees, before, strict=True)]
        running.process.terminate()
        running.process.wait()
        sender.purge(RESULTS)
    return [len(bodies) / seconds, *(cpu / len(bodies) * 1e6 for cpu in used)]


def main() -> None:
    workloads = {"real": real_rows(), "minimal": [EXAMPLE_MEASUREMENT.encode()]}
    lines, ratios = [], []
    with tempfile.TemporaryDirectory() as name, rabbitmq(Path(name)) as broker, predictor() as scorer:
        for kind, rows in workloads.items():
            bodies = [b'{"measurements": [%s]}' % row for row in islice(cycle(rows), MESSAGES)]
            label = f"{kind}, {sum(map(len, bodies)) / MESSAGES / 1000:.1f} KB"
            rounds = [
                [drain(broker, scorer, Path(name), bodies, flags) for flags in MODES.values()]
                for _ in range(ROUNDS)
            ]
            for mode, runs in zip(MODES, zip(*rounds, strict=True), strict=True):
                lines.append([label, mode, *(f"{median(each):,.0f}" for each in zip(*runs, strict=True))])
            ratio = median(merged[0] / single[0] for single, merged in rounds)
            ratios.append([label, f"{ratio:.1f}", f"{TARGET} or more", outcome(ratio >= TARGET)])
    print(f"{hardware_line()}. {MESSAGES:,} one-row messages, median of {ROUNDS} interleaved rounds.\n")
    print(table(["rows", "coalescing", "messages/s", "worker CPU µs", "predictor", "broker"], lines), "\n")
    print(table(["rows", "rate with ÷ without", "target", ""], ratios))


if __name__ == "__main__":
    main()

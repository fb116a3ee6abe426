"""The predictor beside five other servers and ONNX Runtime alone, on one core with 16 callers."""

import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from benchmarks.contenders import Contender, Entrant
from benchmarks.cores import on_server_core, park
from benchmarks.forest import RuntimeAlone, batches_of
from benchmarks.load.drive import paired_ratio
from benchmarks.load.v2 import ENCODINGS, Encoding
from benchmarks.markdown import table
from benchmarks.peers.commands import PEERS
from benchmarks.peers.environments import pinned_version
from benchmarks.peers.start import start_peer
from benchmarks.run import FULL_BATCH, OURS, Report, Run, Target
from blocksight.core.schema import MODEL_NAME

SIZES = (1, 50, 100, FULL_BATCH)
_ALONE = "ONNX Runtime alone"
_CELLS = [(rows, encoding) for rows in SIZES for encoding in ENCODINGS]


@dataclass
class Comparison:
    contenders: dict[str, Contender] = field(default_factory=dict)
    cells: dict[tuple[int, Encoding], dict[str, Entrant]] = field(default_factory=lambda: defaultdict(dict))
    alone_us: dict[tuple[int, Encoding], list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def surviving(self, name: str, cell: tuple[int, Encoding] | None = None) -> Iterator[None]:
        """A peer's failure is reported and takes it out of that cell; a second takes it out of them all."""
        try:
            yield
        except Exception as error:
            if name == OURS:
                raise
            print(f"{name} failed: {error}", file=sys.stderr)
            where = f"at a batch of {cell[0]}, {cell[1]}" if cell else "to start"
            self.problems.append(f"{PEERS[name].title} failed {where}: `{str(error).partition(chr(10))[0]}`")
            if cell:
                self.failures[name] += 1
                for each in [cell] if self.is_in(name) else self.cells:
                    self.cells[each].pop(name, None)

    def is_in(self, name: str) -> bool:
        """Waiting for a hung peer in every cell would take longer than the whole run."""
        return self.failures[name] < 2

    def ours_against(self, name: str, cell: tuple[int, Encoding]) -> float:
        """Our CPU a request, as a multiple of a peer's."""
        entries = self.cells[cell]
        return paired_ratio(entries[OURS].rounds.each_cpu_us, entries[name].rounds.each_cpu_us)


def measure(run: Run) -> Report:
    result = Comparison()
    alone = RuntimeAlone(run.forest)
    batches = {rows: batches_of(rows) for rows in SIZES}
    with ExitStack() as running:
        ours = running.enter_context(run.predictor())
        result.contenders[OURS] = Contender(OURS, ours, ENCODINGS, [MODEL_NAME])
        for name in run.peers:
            peer = PEERS[name]
            with result.surviving(name):
                server = running.enter_context(start_peer(name, run.forest))
                result.contenders[name] = Contender(
                    peer.title, server, peer.encodings, peer.models, peer.speaks_v2
                )
        park([contender.server for contender in result.contenders.values()])
        for rows, encoding in _CELLS:
            for name, contender in result.contenders.items():
                if encoding in contender.encodings and result.is_in(name):
                    with result.surviving(name, (rows, encoding)):
                        result.cells[rows, encoding][name] = contender.enter(
                            run, encoding, batches[rows], alone
                        )
        for number in range(run.rounds):
            print(f"  round {number + 1} of {run.rounds}", file=sys.stderr)
            for cell, entries in result.cells.items():
                # Every other round runs backwards, so that a drift in the machine's speed favours no one.
                for name in [_ALONE, *entries][:: -1 if number % 2 else 1]:
                    if name == _ALONE:
                        with on_server_core():
                            result.alone_us[cell].append(alone.cpu_us(batches[cell[0]], run.seconds / 2))
                    else:
                        with result.surviving(name, cell):
                            entries[name].sample(run)
    parts = [_versions(run), _cpu_table(result), *result.problems, _details(result)]
    return Report("\n\n".join(filter(None, parts)), list(_targets(result)), complete=not result.problems)


def _versions(run: Run) -> str:
    pins = [f"{PEERS[name].package} {pinned_version(name, PEERS[name].package)}" for name in run.peers]
    return f"Peers: {', '.join(pins)}." if pins else ""


def _cpu_table(result: Comparison) -> str:
    def cell(entries: dict[str, Entrant], name: str, encoding: Encoding) -> str:
        if name not in entries:
            return "failed" if encoding in result.contenders[name].encodings else "n/a"
        return f"{entries[name].rounds.cpu_us:,.0f}{' †' if entries[name].model == 'batched' else ''}"

    names = list(result.contenders)
    lines = [
        [
            rows,
            encoding,
            *(cell(entries, name, encoding) for name in names),
            f"{statistics.median(result.alone_us[rows, encoding]):,.0f}",
        ]
        for (rows, encoding), entries in result.cells.items()
    ]
    rss = [
        max((cell[name].rounds.rss_mb for cell in result.cells.values() if name in cell), default=0)
        for name in names
    ]
    lines.append(["RSS, MB", "", *(f"{megabytes:,.0f}" if megabytes else "failed" for megabytes in rss), ""])
    titles = [contender.title for contender in result.contenders.values()]
    return "Server CPU a request, in µs (†: with the peer's own batching on):\n\n" + table(
        ["rows", "encoding", *titles, _ALONE], lines
    )


def _details(result: Comparison) -> str:
    lines = [
        [
            rows,
            encoding,
            result.contenders[name].title,
            f"{entry.rounds.rows_a_second:,.0f}",
            *entry.rounds.percentile_cells(),
            f"{entry.rounds.generator_share:.0%}",
        ]
        for (rows, encoding), entries in result.cells.items()
        for name, entry in entries.items()
    ]
    header = ["rows", "encoding", "server", "rows/s", "p50 ms", "p95 ms", "p99 ms", "generator's core busy"]
    summary = "<summary>Throughput and latency in every cell</summary>"
    return f"<details>{summary}\n\n{table(header, lines)}\n\n</details>"


def _targets(result: Comparison) -> Iterator[Target]:
    for name, sizes, where in (("kserve", SIZES, "1 to 200 rows"), ("triton", [FULL_BATCH], "200 rows")):
        for encoding in ENCODINGS:
            cells = [(rows, encoding) for rows in sizes]
            if all(name in result.cells[cell] for cell in cells):
                ratios = sorted(result.ours_against(name, cell) for cell in cells)
                span = " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in (ratios[0], ratios[-1])))
                what = f"Predictor's CPU against {PEERS[name].title}, {where}, {encoding}"
                yield Target(what, "under 1 time", f"{span} times", ratios[-1] < 1)

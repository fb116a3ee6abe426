"""What a watcher prints on standard output."""

import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from blocksight.analysis.watch import demo
from blocksight.analysis.watch.messages import compose
from blocksight.analysis.watch.state import IncidentEvent, StateFolder
from blocksight.analysis.watch.watcher import Watcher
from blocksight.core.errors import UnavailableError
from blocksight.core.terminal import ReaderGoneError, open_console, plain


def print_events(events: Sequence[IncidentEvent]) -> None:
    lines = [{"event": event.kind} | msgspec.structs.asdict(event.incident) for event in events]
    for line in lines:
        del line["by_network"]  # The ledger does not keep it.
    try:
        # A stream of its own, so that a write to a full disk can be tried again.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(msgspec.json.Encoder().encode_lines(lines))
    except BrokenPipeError:
        raise ReaderGoneError from None


def print_messages(events: Sequence[IncidentEvent]) -> None:
    console = open_console()
    for alert in compose(events):
        for line in [*alert.body.splitlines(), ""]:
            console.print(plain(f"    {line}".rstrip()), soft_wrap=True)


def show_demo(folder: Path, watcher: Watcher, state: StateFolder) -> None:
    """`watcher` follows `folder`."""
    console = open_console()
    console.print("Everything below is simulated, so the links lead nowhere.\n")
    for story in demo.play(folder):
        console.print(plain(f"{story} The watcher says:", "bold"), end="\n\n")
        if not watcher.round():
            raise UnavailableError("the demo stopped at the fault above")
    console.print(plain(f"The report page is {state.page}"), soft_wrap=True)
    console.print(plain(f"The feed is {state.feed}"), soft_wrap=True)

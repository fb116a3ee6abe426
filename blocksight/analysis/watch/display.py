"""What `watch` and `triage` print on standard output."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from blocksight.analysis.incidents import Incident, wording
from blocksight.analysis.watch.messages import Alert
from blocksight.analysis.watch.record import Decision, Event
from blocksight.core.terminal import ReaderGoneError, open_console, plain


def print_events(events: Sequence[Event]) -> None:
    lines = []
    for event in events:
        fields = msgspec.to_builtins(event.incident or {"since": event.since})
        # As ASCII, so that no control character reaches a terminal.
        lines.append(json.dumps({"event": event.kind} | fields, separators=(",", ":")) + "\n")
    try:
        # A stream of its own, so that a write to a full disk can be tried again.
        with open(sys.stdout.fileno(), "w", closefd=False) as stream:
            stream.writelines(lines)
    except BrokenPipeError:
        raise ReaderGoneError from None


class Screen:
    """A destination that prints each message."""

    name = "the screen"

    def keys(self, salt: str) -> list[str]:
        return ["screen"]

    def send(self, alert: Alert) -> None:
        console = open_console()
        with suppress(ReaderGoneError):
            for line in [*alert.body.splitlines(), ""]:
                console.print(plain(f"    {line}".rstrip()), soft_wrap=True)


def print_decisions(incident: Incident, decisions: Sequence[Decision]) -> None:
    console = open_console()
    lines = [f"{incident.id} is {incident.triage}: {wording.headline(incident)}, {wording.period(incident)}."]
    for each in decisions:
        line = f"{each.number:>4}  {wording.minute(each.at)}  {each.action} by {each.by}"
        line += " (public)" if each.public else " (private)"
        if each.undone_at:
            line += f", undone by {each.undone_by} on {wording.minute(each.undone_at)}"
        lines += [line, *(f"      {part}" for part in each.note.splitlines())]
    with suppress(ReaderGoneError):
        for line in lines:
            console.print(plain(line), soft_wrap=True)

"""`blocksight triage`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer

app = typer.Typer(add_completion=False)


class Choice(StrEnum):
    confirm = "confirm"
    dismiss = "dismiss"
    reopen = "reopen"
    note = "note"
    undo = "undo"


@app.command()
def triage(
    context: typer.Context,
    state: Annotated[Path, typer.Argument(metavar="STATE", help="A watcher's --state folder.")],
    incident_id: Annotated[str, typer.Argument(metavar="ID", help="The id in the message or on the page.")],
    action: Annotated[
        Choice | None,
        typer.Argument(
            metavar="ACTION",
            case_sensitive=False,
            help="confirm, dismiss, reopen, note or undo.",
            show_default=False,
        ),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, or what you found out.")] = "",
    public: Annotated[
        bool, typer.Option("--public", help="Publish the note and your name. Otherwise they stay private.")
    ] = False,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decides.", show_default="your login name")
    ] = None,
    number: Annotated[
        int | None, typer.Option(metavar="N", help="The decision to undo.", show_default="the latest")
    ] = None,
) -> None:
    """Confirm, dismiss, reopen or annotate an incident, also while its watcher runs.

    Prints the incident's decisions; with no ACTION it does only that.

    The watcher sends one correction for a dismissed incident.
    """
    from blocksight.analysis.desk.publish import Publisher
    from blocksight.analysis.watch.display import print_decisions
    from blocksight.analysis.watch.record import Action
    from blocksight.analysis.watch.state import StateFolder
    from blocksight.analysis.watch.triage import decide, login_name, undo

    if (note or public) and action in (None, Choice.undo):
        context.fail("--note and --public go with confirm, dismiss, reopen or note.")
    if number is not None and action != Choice.undo:
        context.fail("--number goes with undo.")
    incident_id = incident_id.strip().lower()
    with StateFolder(state).edit_record() as record:
        if action == Choice.undo:
            undo(record, incident_id, by=by or login_name(), number=number)
        elif action:
            decide(
                record,
                incident_id,
                cast(Action, action.value),
                by=by or login_name(),
                note=note,
                public=public,
            )
        print_decisions(record.incident(incident_id), record.decisions(incident_id))
        if action:
            Publisher(record).publish()

"""The `blocksight` entry point."""

import importlib
import sys
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from blocksight.core.errors import BlocksightError
from blocksight.core.extras import needing
from blocksight.core.standard_streams import closed_streams_explained
from blocksight.core.terminal import printable_lines

# Each command is the Typer `app` of the module of its name, here with the extra that it needs.
COMMAND_EXTRAS = {
    "classify": "research",
    "report": "research",
    "review": "research",
    "incidents": "research",
    "watch": "research",
    "triage": "research",
    "serve": "all",
    "predictor": "predictor",
    "transformer": "transformer",
    "worker": "transformer",
    "train": "training",
    "train-pages": "training",
    "evaluate": "training",
    "fingerprints": "research",
    "history": "research",
    "plan": "all",
}


class LazyCommands(TyperGroup):
    """Imports only the command that runs: an image holds the libraries of its own command alone."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMAND_EXTRAS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMAND_EXTRAS:
            return None
        command = typer.main.get_command(
            importlib.import_module(f"blocksight.cli.{cmd_name.replace('-', '_')}").app
        )
        command.name = cmd_name
        _hide_switch_types(command, ctx)
        return command

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # A usage error can quote a file's name. Its class differs between versions of Typer.
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = printable_lines(message)
            raise

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_switch_types(self, ctx)
        super().format_help(ctx, formatter)


def _hide_switch_types(command: Any, ctx: Any) -> None:
    """Typer's help shows `<bool>` beside a switch, as if it took a value."""
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_switch_types(subcommand, ctx)


app = typer.Typer(
    cls=LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"blocksight {version('blocksight')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Tell whether OONI measurements show blocking of a site or an app, how, and how sure that is."""


def main() -> None:
    extra = COMMAND_EXTRAS.get(sys.argv[1] if len(sys.argv) > 1 else "", "all")
    try:
        with closed_streams_explained(), needing(extra):
            app(prog_name="blocksight")
    except BlocksightError as error:
        sys.exit(f"blocksight: {printable_lines(str(error))}")

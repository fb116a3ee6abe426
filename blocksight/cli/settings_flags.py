"""Gives each field of a settings dataclass a flag and a BLOCKSIGHT_* variable."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from typing import Annotated, Any

import typer

IgnoredWorkersOption = Annotated[
    int | None,
    typer.Option(
        "--workers",
        envvar="BLOCKSIGHT_WORKERS",
        min=0,
        help="No effect; KServe's controller passes it. Add replicas instead.",
    ),
]


def settings_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take settings dataclasses as parameters."""
    parameters = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += [_parameter(field) for field in fields(parameter.annotation)]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def with_flags(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def to_flags(settings: Any) -> list[str]:
    """The arguments that give another process these settings."""
    given = {field.name: getattr(settings, field.name) for field in fields(settings)}
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if value is not None and value is not False
    ]


def _parameter(field: Field[Any]) -> inspect.Parameter:
    option = typer.Option(
        f"--{field.name}", envvar=f"BLOCKSIGHT_{field.name.upper()}", callback=_finite, **field.metadata
    )
    default = inspect.Parameter.empty if field.default is ... else field.default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[field.type, option]
    )


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise typer.BadParameter("it must be a finite number")
    return value

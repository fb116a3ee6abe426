"""Turns a missing library into an error that names the extra to install."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from importlib import metadata
from typing import Any

from blocksight.core.errors import BlocksightError


class MissingExtraError(BlocksightError, ModuleNotFoundError):
    def __init__(self, module: str, extra: str) -> None:
        super().__init__(
            f"this needs {module}; install the '{extra}' extra: pip install 'blocksight[{extra}]'"
        )
        self.name, self.extra = module, extra

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.extra)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Nothing is checked beforehand: work that the installed libraries can do is never refused."""
    try:
        yield
    except MissingExtraError:
        raise
    except ModuleNotFoundError as error:
        if not error.name:
            raise
        # With the usual extra in place, an option has asked for another one's library.
        wanted = "all" if is_installed(extra) else extra
        raise MissingExtraError(error.name.partition(".")[0], wanted) from error


def guarded(function: Callable[..., Any], extra: str) -> Callable[..., Any]:
    """For a function of the Python API, which may import a library only once it runs."""
    if is_installed(extra):
        return function  # A wrapper would take the blame for its warnings.
    if not inspect.isgeneratorfunction(function):
        return needing(extra)(function)

    @wraps(function)
    def generate(*args: Any, **keywords: Any) -> Iterator[Any]:
        with needing(extra):
            yield from function(*args, **keywords)

    return generate


@cache
def is_installed(extra: str) -> bool:
    """Judged by the libraries that the extra asks for on every platform."""
    requirement = re.compile(rf"""([\w.-]+)[^;]*; extra == ['"]{extra}['"]""")
    try:
        for line in metadata.requires("blocksight") or ():
            if found := requirement.fullmatch(line):
                metadata.distribution(found[1])
    except metadata.PackageNotFoundError:
        return False
    return True

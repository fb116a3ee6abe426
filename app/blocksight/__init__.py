"""Does a measurement show censorship, how, and how sure is that?"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blocksight.api import (
        BlocksightError,
        DamagedFilesError,
        Explanation,
        Result,
        classify,
        classify_archive,
        classify_paths,
        explain,
        to_dataframe,
    )

__all__ = [
    "BlocksightError",
    "DamagedFilesError",
    "Explanation",
    "Result",
    "classify",
    "classify_archive",
    "classify_paths",
    "explain",
    "to_dataframe",
]

if not TYPE_CHECKING:
    # Every command imports this package, and an image holds the libraries of its own command alone.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(importlib.import_module("blocksight.api"), name)
        raise AttributeError(f"module 'blocksight' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

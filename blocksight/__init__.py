"""Does a measurement show censorship, how, and how sure is that?"""

import importlib
from types import FunctionType
from typing import TYPE_CHECKING

# Each public name, with the module that defines it.
_MODULES = {
    "BlocksightError": "blocksight.core.errors",
    "DamagedFilesError": "blocksight.api.classify",
    "Explanation": "blocksight_transformer.explain.explanation",
    "FEATURE_NAMES": "blocksight.core.schema",
    "Incident": "blocksight.analysis.incidents",
    "Result": "blocksight.core.result",
    "classify": "blocksight.api.classify",
    "classify_archive": "blocksight.api.classify",
    "classify_paths": "blocksight.api.classify",
    "classify_to_dataset": "blocksight.api.classify",
    "evaluate": "blocksight.api.training",
    "explain": "blocksight.api.classify",
    "features": "blocksight.api.training",
    "incidents": "blocksight.api.incidents",
    "report": "blocksight.api.report",
    "review": "blocksight.api.report",
    "to_dataframe": "blocksight.api.classify",
    "train": "blocksight.api.training",
}

if TYPE_CHECKING:
    from blocksight.analysis.incidents import Incident as Incident
    from blocksight.api.classify import DamagedFilesError as DamagedFilesError
    from blocksight.api.classify import classify as classify
    from blocksight.api.classify import classify_archive as classify_archive
    from blocksight.api.classify import classify_paths as classify_paths
    from blocksight.api.classify import classify_to_dataset as classify_to_dataset
    from blocksight.api.classify import explain as explain
    from blocksight.api.classify import to_dataframe as to_dataframe
    from blocksight.api.incidents import incidents as incidents
    from blocksight.api.report import report as report
    from blocksight.api.report import review as review
    from blocksight.api.training import evaluate as evaluate
    from blocksight.api.training import features as features
    from blocksight.api.training import train as train
    from blocksight.core.errors import BlocksightError as BlocksightError
    from blocksight.core.result import Result as Result
    from blocksight.core.schema import FEATURE_NAMES as FEATURE_NAMES
    from blocksight_transformer.explain.explanation import Explanation as Explanation
else:
    __all__ = list(_MODULES)

    # Every command imports this package, and an image holds the libraries of its own command alone.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'blocksight' has no attribute {name!r}")
        from blocksight.core.extras import guarded, needing

        extra = "training" if _MODULES[name] == "blocksight.api.training" else "research"
        with needing(extra):
            found = getattr(importlib.import_module(_MODULES[name]), name)
        return guarded(found, extra) if isinstance(found, FunctionType) else found

    def __dir__() -> list[str]:
        return __all__

"""Finds the real servers and tools that tests start."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS_BIN = Path(__file__).parents[2] / ".tools" / "bin"


def require_program(name, package):
    found = shutil.which(name, path=os.pathsep.join([str(TOOLS_BIN), os.environ["PATH"]]))
    if found is None:
        pytest.skip(f"{name} is missing: install {package}, or run .ci/install-tools")
    return found

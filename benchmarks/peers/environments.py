"""Installs a peer from its pins, outside the checkout."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import platformdirs

CACHE = platformdirs.user_cache_path("blocksight") / "benchmarks"
_PINS = Path(__file__).parent / "pins"


def install(name: str) -> Path:
    """Return the environment's folder. Every peer gets the ONNX Runtime that the predictor has."""
    folder = CACHE / name
    wanted = (_PINS / f"{name}.txt").read_text() + f"onnxruntime=={version('onnxruntime')}\n"
    installed = folder / "installed.txt"
    if installed.exists() and installed.read_text() == wanted:
        return folder
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if uv is None:
        raise RuntimeError("installing the peers needs uv: pip install uv")
    print(f"Installing {name} in {folder}", file=sys.stderr)
    subprocess.run(
        [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True
    )
    sync = [uv, "pip", "sync", "--quiet", "--native-tls", "--compile-bytecode", "--python", str(folder), "-"]
    subprocess.run(sync, input=wanted, text=True, check=True)
    installed.write_text(wanted)
    return folder


def pinned_version(name: str, package: str) -> str:
    pins = dict(line.split("==") for line in (_PINS / f"{name}.txt").read_text().split())
    return pins[package]

"""`blocksight plan` for 1,200 batch requests a second."""

import subprocess
import sys
from pathlib import Path

from benchmarks.data import data_folder
from benchmarks.run import Report, Run

_EXAMPLES = ("--rate 1200 --batch 200 --p99_ms 1000", "--rate 1200 --batch 200 --p99_ms 50 --tensors")


def measure(run: Run) -> Report:
    transcripts = []
    for flags in _EXAMPLES:
        command = [str(Path(sys.executable).with_name("blocksight")), "plan", *flags.split(), "real/"]
        printed = subprocess.run(command, cwd=data_folder(), stdout=subprocess.PIPE, text=True, check=True)
        transcripts.append(f"```console\n$ blocksight plan {flags} real/\n{printed.stdout}```")
    return Report("\n\n".join(transcripts))

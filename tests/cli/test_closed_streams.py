import subprocess
from pathlib import Path

import pytest

from support.commands import BLOCKSIGHT

RELEASED = Path(__file__).parents[1] / "released"


def shell(line, folder=RELEASED):
    return subprocess.run(
        ["sh", "-c", f'"$0" {line}', BLOCKSIGHT], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("line", "stream"),
    [
        ("classify - <&-", "input"),
        ("classify measurements.jsonl >&-", "output"),
        ("report results.jsonl >&-", "output"),
        ("--version >&-", "output"),
    ],
)
def test_a_closed_stream_that_is_needed_is_named(line, stream):
    done = shell(line)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.endswith(f"standard {stream}: it is closed\n")


def test_closed_streams_that_are_not_needed_do_no_harm(tmp_path):
    done = shell(f"classify measurements.jsonl -o '{tmp_path}/out.jsonl' <&- >&- 2>&-")
    assert done.returncode == 0 and len((tmp_path / "out.jsonl").read_text().splitlines()) == 12

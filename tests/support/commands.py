"""Runs `blocksight` as a user would."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))


def run(*arguments, status=0, stdin=b"", **options):
    done = subprocess.run([BLOCKSIGHT, *map(str, arguments)], input=stdin, capture_output=True, **options)
    assert done.returncode == status and b"Traceback" not in done.stderr, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def parse(output):
    return [json.loads(line) for line in output.split("\n") if line]


def on_terminal(*arguments, columns=120):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
    command = [BLOCKSIGHT, *map(str, arguments)]
    shown = b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with suppress(OSError):  # How Linux says that the other side has closed.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()

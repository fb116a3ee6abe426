"""The real measurements that benchmarks run on. Their licence keeps them out of the repository."""

import gzip
import os
from pathlib import Path


def data_folder() -> Path:
    folder = Path(os.environ.get("BLOCKSIGHT_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "real").is_dir():
        raise FileNotFoundError(
            "OONI's data is not shipped: set BLOCKSIGHT_TEST_DATA to a folder that holds "
            "real/*.jsonl.gz and fingerprints/"
        )
    return folder


def real_rows() -> list[bytes]:
    files = sorted((data_folder() / "real").glob("*.jsonl.gz"))
    return [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines() if line]

"""What a cluster's worker runs. Bytes go in and out, so that Dask has nothing of ours to unpickle."""

import os
import pickle
from functools import lru_cache

from blocksight.bulk.archive.downloads import Download
from blocksight.bulk.checkpoints import build_name
from blocksight.bulk.events import Event, FileEnd
from blocksight.bulk.examining import run_task
from blocksight.core.errors import BlocksightError, NotFoundError, UnavailableError
from blocksight.core.files.entry import Damage
from blocksight.core.files.sources import Source
from blocksight_transformer.pipeline import Pipeline

BUILD = build_name()


def run(file: bytes, judges: bytes) -> bytes:
    try:
        return pickle.dumps(_examine(pickle.loads(file), _pipeline(judges)))
    except BlocksightError as error:
        return pickle.dumps(error)
    except OSError as error:
        return pickle.dumps(UnavailableError(f"a worker cannot go on: {error}"))


def _examine(file: Source | Download, pipeline: Pipeline) -> list[Event]:
    if isinstance(file, Source):
        if os.path.exists(file.path):
            return run_task(file, pipeline)
        cause = f"a worker finds no {file.path}; each needs the file at this same path"
    else:
        try:
            with file.fetched() as source:
                return run_task(source, pipeline)
        except NotFoundError as error:
            cause = str(error)
    return [Damage(file.name, "", cause), FileEnd()]


@lru_cache(maxsize=2)
def _pipeline(judges: bytes) -> Pipeline:
    return Pipeline(None, *pickle.loads(judges))

import pytest

from blocksight.analysis.desk.publish import Publisher
from blocksight.analysis.desk.server import serving
from support.incidents import watched_record


@pytest.fixture
def record(tmp_path):
    with watched_record(tmp_path / "state") as record:
        yield record


@pytest.fixture
def publish(record):
    return Publisher(record).publish


@pytest.fixture
def desk(record):
    with serving(record.folder, "127.0.0.1", 0, None) as url:
        yield url

import pytest

from support.bucket import local_bucket


@pytest.fixture(scope="module")
def stocked():
    with local_bucket() as bucket:
        yield bucket


@pytest.fixture
def bucket(stocked, monkeypatch, tmp_path):
    """Both variables point at the local server, so that no slip in a test can reach the real bucket."""
    monkeypatch.setenv("BLOCKSIGHT_S3_ENDPOINT", stocked.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", stocked.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stocked.reset()
    return stocked

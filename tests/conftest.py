import os
from pathlib import Path

import pytest
from hypothesis import settings

import blocksight.core  # noqa: F401 (turns ONNX Runtime's telemetry off before any test imports it)

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("BLOCKSIGHT_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("OONI's test data is not shipped: set BLOCKSIGHT_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the developer's own history and settings out of every process that a test starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        for name in list(os.environ):
            if name.startswith("BLOCKSIGHT_") and name != "BLOCKSIGHT_TEST_DATA":
                patch.delenv(name)
        yield


def _fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure under CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))

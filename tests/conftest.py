import contextlib
import os

import pytest
from lab import Pair


@pytest.fixture
def lab():
    """Makes pairs of test hosts, and removes them after the test."""
    if os.geteuid():
        pytest.skip("test hosts need root")
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Pair(**options))


@pytest.fixture
def pair(lab):
    return lab()


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print(f"\n{len(skipped)} tests could not run, which in CI is a failure")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

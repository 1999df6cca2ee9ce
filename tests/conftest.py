import collections
import contextlib
import os

import pytest
from lab import EMULATED, Pair
from limits import reason_to_leave_out
from router_lab import Routed

LEFT_OUT = pytest.StashKey[dict]()
REPEAT_ONE_IN = 4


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


@pytest.fixture
def host(pair):
    return pair.a


@pytest.fixture
def routed():
    """Makes a router with its two ends. A server is started unless there are two ports."""
    if os.geteuid():
        pytest.skip("test hosts need root")
    with contextlib.ExitStack() as stack:
        def make(*server_options, **options):
            lab = stack.enter_context(Routed(**options))
            lab.server = None if lab.two_ports else lab.start_server(*server_options)
            return lab
        yield make


@pytest.fixture(scope="session")
def kafka():
    """One broker for all the tests of a run. No test may kill it, and each makes its own topic."""
    if os.geteuid():
        pytest.skip("test hosts need root")
    # Only the tests that use Kafka need its Python client.
    from kafka_lab import Cluster
    with Cluster(secure=True) as cluster:
        yield cluster


def pytest_itemcollected(item):
    """Each worker would start a broker of its own, so one worker runs all these tests."""
    if "kafka" in item.fixturenames:
        item.add_marker(pytest.mark.xdist_group("kafka"))


def pytest_addoption(parser):
    parser.addoption("--first-case-of", action="append", default=[], metavar="FILE_NAME",
                     help="run only the first case of each parametrized test in this file")
    parser.addoption("--after-sanitizers", action="store_true",
                     help="run what is marked plain_only or both_builds, and a sample of the rest")


def has_marker(item, *names):
    return any(item.get_closest_marker(name) for name in names)


def worth_repeating(first_cases):
    """What passed under the sanitizers seldom fails without them, so a sample of each file runs."""
    repeated, seen = set(), collections.Counter()
    for item in first_cases:
        if has_marker(item, "both_builds", "alone"):
            repeated.add(item)
        elif not has_marker(item, "slow", "plain_only"):
            if seen[item.path] % REPEAT_ONE_IN == 0:
                repeated.add(item)
            seen[item.path] += 1
    return repeated


def deselect_repeats(config, items):
    sampled, firsts = config.getoption("first_case_of"), {}
    for item in items:
        firsts.setdefault((item.path, item.originalname), item)
    dropped = {item for item in items if item.path.name in sampled} - set(firsts.values())
    if config.getoption("after_sanitizers"):
        have_run = {item for item in items if not has_marker(item, "plain_only")}
        dropped |= have_run - worth_repeating(firsts.values())
    items[:] = [item for item in items if item not in dropped]
    config.hook.pytest_deselected(items=list(dropped))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Deselects what this kernel or the emulator cannot do. The summary gives each reason."""
    left_out = {item: reason for item in items if (reason := reason_to_leave_out(item))}
    items[:] = [item for item in items if item not in left_out]
    deselect_repeats(config, items)
    # One worker runs a whole group, so a group that started late would end long after the rest.
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    config.hook.pytest_deselected(items=list(left_out))
    config.stash[LEFT_OUT] = left_out


def pytest_terminal_summary(terminalreporter, config):
    for item, reason in config.stash.get(LEFT_OUT, {}).items():
        terminalreporter.write_line(f"LEFT OUT {item.nodeid} - {reason}")


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report):
    """A run in the guest is long and may be cut short, so it shows each failure at once."""
    if EMULATED and report.failed:
        print(f"\n{report.longreprtext}", flush=True)


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print(f"\n{len(skipped)} tests could not run, which in CI is a failure")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

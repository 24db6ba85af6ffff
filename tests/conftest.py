import os
import uuid

import pytest

from tests import broker


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that lacks a broker or a program fails; elsewhere it is skipped."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI skips no test. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def new_broker():
    """The Broker class, for a test that restarts or configures a node of its own."""
    if not broker.can_start():
        pytest.skip(broker.HOW_TO_GET_ONE)
    return broker.Broker


@pytest.fixture(scope="session")
def brokers(request):
    """The address of a real Kafka that all tests share."""
    if given := os.environ.get("SPEP_TEST_BROKERS"):
        yield given
        return
    with request.getfixturevalue("new_broker")() as node:
        yield node.address


@pytest.fixture
def topic():
    """A topic name that no other test uses. The topic does not exist yet."""
    return f"test-{uuid.uuid4().hex[:12]}"

import pytest

from tests.kafka.trial import Trial


@pytest.fixture
def trial(brokers, topic, tmp_path):
    with Trial(brokers, topic, tmp_path) as trial:
        yield trial

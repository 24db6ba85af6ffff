"""Queues that share one array, against a deque for each."""

import random
from collections import deque

import numpy as np
import pytest

from spep.events import Texts
from spep.kafka.input.fifos import TextFifos


@pytest.mark.parametrize("seed", range(6))
def test_texts_come_out_as_they_went_in(seed):
    rng, size = random.Random(seed), [1, 3, 40][seed % 3]
    fifos, plain = TextFifos(size), [deque() for _ in range(size)]
    for _ in range(150):
        queues = rng.choices(range(size), [1 / (1 + queue) for queue in range(size)], k=rng.randrange(300))
        texts = [f"{rng.random()}é" * rng.choice([0, 1, 1, 50]) for _ in queues]
        fifos.add(np.array(queues, np.int64), Texts.of(texts))
        for queue, text in zip(queues, texts, strict=True):
            plain[queue].append(text)

        held = [queue for queue in range(size) for _ in plain[queue]]
        queues = rng.sample(held, min(rng.choice([0, 50, 200, 10**6]), len(held)))
        assert fifos.take(np.array(queues, np.int32)).to_list() == [plain[each].popleft() for each in queues]


def test_memory_follows_what_is_held_and_not_what_has_passed_through():
    fifos, texts = TextFifos(2), Texts.of(["x" * 96] * 1000)
    fifos.add(np.ones(1, np.int64), Texts.of(["stays"]))
    for _ in range(200):
        fifos.add(np.zeros(1000, np.int64), texts)
        fifos.take(np.zeros(1000, np.int32))
    assert fifos.items.nbytes < 400_000
    assert fifos.take(np.ones(1, np.int32)).to_list() == ["stays"]
    assert fifos.items.nbytes < 10_000

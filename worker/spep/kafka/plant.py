"""A generated plant whose machines raise alarms: planted fault cascades, amid noise."""

import heapq
import json
import random
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import Producer

from spep.settings.lengths import MINUTE

MACHINES_OF_A_KIND = 12
MINUTES_BETWEEN_FAULTS = 110
MINUTES_BETWEEN_NOISE = 150
GOES_ON = (0.7, 0.9, 0.93)
"""The chance that a cascade reaches its second, third and fourth alarm."""

CASCADES: dict[str, list[tuple[str, ...]]] = {
    "pump": [("low-flow", "vibration", "overheat", "trip"), ("seal-leak", "low-pressure", "dry-run")],
    "boiler": [("low-water", "overheat", "relief-open", "shutdown"), ("fuel-low", "flame-out", "lockout")],
    "conveyor": [("belt-slip", "vibration", "belt-jam", "motor-stop")],
    "chiller": [("fan-stall", "overpressure", "trip"), ("gas-leak", "low-pressure", "icing")],
}
"""Some alarms are in two cascades, so what follows them depends on what came before."""
NOISE = ("door-open", "comms-retry", "sensor-glitch", "manual-check")


class Alarm(NamedTuple):
    time: int
    machine: str
    event: str


def alarms(start: int, minute: int = MINUTE, seed: int = 0) -> Iterator[Alarm]:
    """An endless stream in time order from `start`, in which a plant minute lasts `minute` milliseconds."""
    chance = random.Random(seed)
    sources = []
    for kind, cascades in CASCADES.items():
        for number in range(1, MACHINES_OF_A_KIND + 1):
            for source in (_faults(cascades, chance), _noise(chance)):
                sources.append(_of_machine(f"{kind}-{number}", source, start, minute))
    return heapq.merge(*sources)


def send(producer: Producer, topic: str, alarm: Alarm) -> None:
    producer.produce(topic, json.dumps({"event": alarm.event}), alarm.machine, timestamp=alarm.time)
    producer.poll(0)


def _of_machine(
    machine: str, source: Iterator[tuple[float, str]], start: int, minute: int
) -> Iterator[Alarm]:
    return (Alarm(start + round(minutes * minute), machine, event) for minutes, event in source)


def _faults(cascades: list[tuple[str, ...]], chance: random.Random) -> Iterator[tuple[float, str]]:
    minutes = 0.0
    while True:
        minutes += chance.expovariate(1 / MINUTES_BETWEEN_FAULTS)
        first, *rest = chance.choice(cascades)
        yield minutes, first
        for event, goes_on in zip(rest, GOES_ON, strict=False):
            if chance.random() > goes_on:
                break
            minutes += chance.uniform(1.5, 4.5)
            yield minutes, event


def _noise(chance: random.Random) -> Iterator[tuple[float, str]]:
    minutes = 0.0
    while True:
        minutes += chance.expovariate(1 / MINUTES_BETWEEN_NOISE)
        yield minutes, chance.choice(NOISE)

"""Keeps every committed record of a state topic, though the broker compacts it every few seconds."""

import threading

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from tests.kafka.trial import wait_until


class StateArchive:
    def __init__(self, trial):
        self._trial, self._messages, self._reached = trial, [], [0] * trial.partitions
        self._is_finished = False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def finish(self):
        ends = self._trial.ends(self._trial.topics.state)
        wait_until(
            lambda: all(map(int.__ge__, self._reached, ends, strict=False)), "the state's last records"
        )
        self._is_finished = True
        self._thread.join()
        return self._messages

    def _follow(self):
        properties = {"enable.partition.eof": True, "fetch.wait.max.ms": 200, "log_level": 0}
        consumer, state = self._trial.clients.consumer("archive", properties), self._trial.topics.state
        consumer.assign(
            [TopicPartition(state, number, OFFSET_BEGINNING) for number in range(len(self._reached))]
        )
        while not self._is_finished:
            for message in consumer.consume(1_000, 0.2):
                if message.error() is None and not message.key().startswith(b"chunk-"):
                    self._messages.append(message)
                if message.offset() is not None and message.partition() is not None:
                    self._reached[message.partition()] = message.offset() + (message.error() is None)
        consumer.close()

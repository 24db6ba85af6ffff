"""The least that a Python worker can do: consume, decode, and produce one record for each.

Usage: bare_loop.py BROKERS TOPIC OUTPUT COUNT
"""

import sys

import msgspec
from confluent_kafka import Consumer, Producer


class Payload(msgspec.Struct):
    event: str


def main(brokers, topic, output, count):
    connection = {"bootstrap.servers": brokers}
    reading = {"group.id": output, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer, producer = Consumer(connection | reading), Producer(connection)
    consumer.subscribe([topic])
    decode = msgspec.json.Decoder(Payload).decode
    while count > 0:
        messages = consumer.consume(1000, 0.1)
        for message in messages:
            value = message.value()
            decode(value)
            producer.produce(output, value, message.key())
        count -= len(messages)
        while len(producer) > 50_000:
            producer.poll(0.01)
        producer.poll(0)
    producer.flush()
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))

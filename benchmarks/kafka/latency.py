"""From an event's send until its prediction can be read with read_committed; then an idle worker's CPU.

One worker with default settings reads the topic. By default the run lasts 65 s, so that it holds a
snapshot. Sender and reader are threads of this process and share its clock. Idle CPU comes from /proc.
Times are shifted to start at the present, as a worker holds old events longer than live ones.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from benchmarks.kafka import placement, rig
from spep.kafka.client.topics import Topics
from spep.kafka.tools.feed import paced

IDLE_SECONDS = 10
QUIET_SECONDS = 2
CONNECT_SECONDS = 2
"""For the sender and the reader to connect. A new producer takes half a second to get its id."""


class Prediction(msgspec.Struct, gc=False):
    partition: int
    offset: int


def send_times(kafka, topic, events, places, rate):
    """When each event was handed to the producer, by its place in `events`."""
    sent_at = np.empty(events.size)

    def noted():
        time.sleep(CONNECT_SECONDS)
        for chunk in paced([events], rate):
            sent_at[chunk.offsets] = time.monotonic()
            yield chunk

    placement.send(kafka, topic, noted(), places)
    return sent_at


def latencies(kafka, worker, topic, events, places, rate):
    predictions = Topics(worker.name).predictions
    outputs = range(kafka.admin.require(predictions).partitions)
    decode, found, read_at = msgspec.json.Decoder(Prediction).decode, [], []
    with closing(kafka.clients.consumer(rig.new_name())) as reader, ThreadPoolExecutor() as pool:
        reader.assign([TopicPartition(predictions, number, OFFSET_BEGINNING) for number in outputs])
        sending, heard = pool.submit(send_times, kafka, topic, events, places, rate), time.monotonic()
        while not sending.done() or time.monotonic() < heard + QUIET_SECONDS:
            if messages := reader.consume(10_000, 0.005):
                heard = time.monotonic()
                found += [decode(message.value()) for message in messages]
                read_at += [heard] * len(messages)
    kafka.check_consumed(worker.name, topic, events.size)
    by_partition, firsts = np.argsort(places, kind="stable"), np.cumsum([0, *np.bincount(places)])
    rows = by_partition[[firsts[each.partition] + each.offset for each in found]]
    return np.array(read_at) - sending.result()[rows]


def stuck_transaction(kafka, topic, partition):
    """Returns its producer."""
    producer = kafka.clients.producer({"transactional.id": topic, "transaction.timeout.ms": 600_000})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b"{}", b"stuck", partition)
    producer.flush()
    return producer


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main():
    parser = rig.parser(__doc__, sets=["fifa"], events=650_000)
    parser.add_argument("--rate", type=int, default=10_000, help="events a second")
    parser.add_argument("--partitions", type=int, default=1)
    parser.add_argument("--busy", type=int, help="send events to only this many of them")
    parser.add_argument("--stuck", action="store_true", help="leave a transaction open in the last one")
    parser.add_argument("--old", action="store_true", help="keep the set's own times, as a copy would")
    options = parser.parse_args()
    busy = options.busy or options.partitions - options.stuck
    print(f"Latency in ms at {options.rate:,} events a second, on {options.events:,} events\n")
    print("| Set | Predictions | p50 | p99 | p99.9 | Worst | Idle CPU |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            events, topic = rig.load(options.data, name, options.events), kafka.new_topic(options.partitions)
            if not options.old:
                events = events._replace(times=events.times - events.times[0] + int(time.time() * 1000))
            with kafka.running_worker(topic, rig.HORIZONS[name]) as worker:
                stuck = stuck_transaction(kafka, topic, options.partitions - 1) if options.stuck else None
                waits = latencies(kafka, worker, topic, events, placement.keyed(events, busy), options.rate)
                if stuck is not None:
                    stuck.abort_transaction()
                before = cpu_seconds(worker.pid)
                time.sleep(IDLE_SECONDS)
                idle = (cpu_seconds(worker.pid) - before) / IDLE_SECONDS
            percentiles = (f"{wait * 1000:.0f}" for wait in np.percentile(waits, [50, 99, 99.9, 100]))
            rig.print_row(name, f"{len(waits):,}", *percentiles, f"{idle:.1%}")


if __name__ == "__main__":
    main()

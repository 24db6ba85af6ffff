"""A Quix Streams app that counts each key's events, with one output an input. Runs in its own environment.

Its settings are the defaults (at least once, state in RocksDB with a changelog), but for the fetch
back-off that spep and the bare loop use too.

Usage: quix_counter.py BROKERS TOPIC OUTPUT COUNT
"""

import sys
import tempfile

from quixstreams import Application


def count_event(value, state):
    count = state.get("count", 0) + 1
    state.set("count", count)
    return {"event": value["event"], "count": count}


def main(brokers, topic, output, count):
    with tempfile.TemporaryDirectory() as state_dir:
        app = Application(
            broker_address=brokers,
            consumer_group=output,
            auto_offset_reset="earliest",
            consumer_extra_config={"fetch.queue.backoff.ms": 10},
            state_dir=state_dir,
            loglevel="WARNING",
        )
        app.dataframe(app.topic(topic)).apply(count_event, stateful=True).to_topic(app.topic(output))
        app.run(count=count, collect=False)


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))

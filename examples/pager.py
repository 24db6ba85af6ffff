"""Page someone when spep expects a new event, while there is still time to act.

python examples/pager.py --brokers 127.0.0.1:9092 --topic plant.spep.predictions --event pump-trip

It needs only confluent-kafka. Replace `page` with a call to your paging service.
"""

import argparse
import json
import sys
import time
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import Consumer


def page(prediction: dict[str, Any]) -> None:
    # After a crash, the last page may be sent again: give the service this as its deduplication key.
    alert = {"dedup_key": prediction["id"]}
    reason = " then ".join(step["event"] for step in prediction["because"])
    alert["summary"] = f"{prediction['key']}: {prediction['event']} is likely, after {reason}"
    print(json.dumps(alert), flush=True)


def is_worth_a_page(prediction: dict[str, Any], events: list[str], least_probability: float) -> bool:
    # A backlog, in spep or here, must not wake anyone for what is over. The event clock has no deadline.
    if prediction["deadline"] is not None and prediction["deadline"] <= time.time() * 1000:
        return False
    # The paper's scorers give a confidence and no probability.
    probability = prediction["confidence"] if prediction["probability"] is None else prediction["probability"]
    wanted = not events or prediction["event"] in events
    return wanted and not prediction["repeat"] and probability >= least_probability


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--topic", required=True, help="<name>.predictions")
    parser.add_argument("--event", action="append", default=[], help="page for this event only; repeatable")
    parser.add_argument("--min-probability", type=float, default=0.8)
    args = parser.parse_args()

    properties = {
        "bootstrap.servers": args.brokers,
        "group.id": f"{args.topic}.pager",
        # Java's default is read_uncommitted, which also delivers the predictions of aborted transactions.
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        # A record counts as read only once its page is out.
        "enable.auto.offset.store": False,
    }
    with suppress(KeyboardInterrupt), closing(Consumer(properties)) as consumer:
        consumer.subscribe([args.topic])
        while True:
            message = consumer.poll(1)
            if message is None:
                continue
            if message.error():
                print(message.error().str(), file=sys.stderr)
                continue
            prediction = json.loads(message.value())
            if is_worth_a_page(prediction, args.event, args.min_probability):
                page(prediction)
            consumer.store_offsets(message)


if __name__ == "__main__":
    main()

"""What a worker needs besides CPU: its peak memory, and the size of a snapshot. Linux only."""

import re
import socket
import time
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.kafka import rig

SNAPSHOT_SECONDS = 5
MIB = 1 << 20


def scrape(port, name):
    with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return [sample.value for family in families for sample in family.samples if sample.name == name]


def memory(worker, kind):
    return 1024 * int(re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1])


def measure(kafka, source):
    """The peak, the largest snapshot, and the resident memory after each million events."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--publish-history", f"--metrics-port={port}", f"--snapshot-interval={SNAPSHOT_SECONDS}s"]
    with kafka.running_worker(source.topic, source.horizon, *flags) as worker:
        taken, along = 0, []
        while worker.is_running() and taken < source.events:
            time.sleep(0.5)
            taken = sum(scrape(port, "spep_records_total"))
            along += [memory(worker, "VmRSS")] * (int(taken) // 1_000_000 - len(along))
        time.sleep(SNAPSHOT_SECONDS + 2)
        return memory(worker, "VmHWM"), max(scrape(port, "spep_snapshot_bytes")), along


def main():
    parser = rig.parser(__doc__, sets=["microwave", "fifa"], events=1_000_000)
    parser.add_argument("--partitions", type=int, default=256)
    options = parser.parse_args()
    many = f"{options.partitions} partitions"
    print(f"| Set | Memory, 1 partition | Memory, {many} | Largest snapshot |")
    print("|---|--:|--:|--:|")
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            events, horizon = rig.load(options.data, name, options.events), rig.HORIZONS[name]
            (one, snapshot, along), (several, other_snapshot, other_along) = (
                measure(kafka, kafka.fill(events, horizon, count)) for count in (1, options.partitions)
            )
            sizes = (f"{size / MIB:,.0f} MiB" for size in (one, several))
            rig.print_row(name, *sizes, f"{max(snapshot, other_snapshot) / MIB:.1f} MiB")
            for where, sizes in (("1 partition", along), (many, other_along)):
                if len(sizes) > 1:
                    print(
                        f"MiB after each million, on {where}:", *(size // MIB for size in sizes), flush=True
                    )


if __name__ == "__main__":
    main()

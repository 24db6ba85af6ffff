"""`spep demo`: the real worker on the embedded cluster, fed by the generated plant."""

from contextlib import suppress

from spep.errors import InputError
lazy from spep.demo.run import run_demo

FAREWELL = """
The plant is generated: fault cascades were planted amid random alarms, and spep was told none of them.
About half of the alarms, the noise and the opening symptoms, cannot be foreseen: that caps recall.

On your own data:  spep inspect events.csv
On your own topic: spep inspect --brokers localhost:9092 --topic events"""


def demo(*, seconds: float = 40) -> None:
    """Watch spep predict faults in a generated plant. Needs no broker.

    Parameters
    ----------
    seconds
        How long to watch, once spep has learned from the plant's past.
    """
    if not seconds > 0:
        raise InputError(f"--seconds {seconds:g} must be more than zero.")
    with suppress(KeyboardInterrupt):
        run_demo(seconds)
        print(FAREWELL)

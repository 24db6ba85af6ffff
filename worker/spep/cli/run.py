import gc
import os
import signal
import sys
from typing import Annotated

from cyclopts import Parameter

from spep.settings.connection import ConnectionSettings
from spep.settings.input import InputSettings
from spep.settings.model import ModelSettings
from spep.settings.monitoring import MonitoringSettings
from spep.settings.worker import WorkerSettings
lazy from spep.kafka.client.admin import ClusterAdmin
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.rekey.route import choose_route, make_input
lazy from spep.kafka.tools.dry_run import dry_run_listing
lazy from spep.kafka.worker.deployment import prepare
lazy from spep.kafka.worker.loop import Worker
lazy from spep.monitoring.health import Health
lazy from spep.monitoring.logs import start_logging
lazy from spep.monitoring.metrics import Metrics
lazy from spep.monitoring.server import serving


def run(
    *,
    settings: Annotated[WorkerSettings, Parameter(name="*", group="Worker")],
    model: Annotated[ModelSettings, Parameter(name="*", group="Model")],
    input_settings: Annotated[InputSettings, Parameter(name="*", group="Input")] = InputSettings(),
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
    monitoring: Annotated[MonitoringSettings, Parameter(name="*", group="Monitoring")] = MonitoringSettings(),
    dry_run: Annotated[bool, Parameter(group="Worker")] = False,
) -> None:
    """Learn from a Kafka topic and publish predictions.

    Parameters
    ----------
    dry_run
        Print the topics that would be created and the ACLs needed, and write nothing.
    """
    # Until the worker runs there is nothing to save, and an exception would not pass through librdkafka.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    start_logging(monitoring)
    topics, clients = Topics(settings.deployment), Clients(connection)
    clients.check(for_worker=True)
    admin = ClusterAdmin(clients, settings.replication_factor, settings.topic)
    if dry_run:
        print(dry_run_listing(clients, admin, settings, input_settings, model))
        return
    route = choose_route(clients, admin, settings, input_settings)
    admin.warn_of_few_copies(topics.state)

    metrics, health = Metrics(topics.name), Health()
    with serving(monitoring, metrics, health):
        input = make_input(route, clients, admin, settings, input_settings, model)
        _work(Worker(prepare(clients, admin, input, settings, model), metrics, health))


def _work(worker: Worker) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        worker.stop()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    gc.freeze()  # A full collection would walk all that the imports made, while records wait.
    # The models need the interpreter for a moment after each kernel, and would wait 5 ms for it.
    sys.setswitchinterval(0.0002)
    worker.run()

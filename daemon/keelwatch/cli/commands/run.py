"""`keelwatch run`."""

from keelwatch.cli.connection import StateDir
from keelwatch.cli.options import Model, MonitorName, PipelineName


def run(
    pipeline: PipelineName,
    model: Model = None,
    monitor: MonitorName = None,
    state_dir: StateDir = None,
) -> None:
    """Run the service. SIGHUP reloads the pipeline and its models, and SIGTERM stops it."""
    import signal
    import sys

    # Until there is a service to tell, a reload has nothing to do and a stop has nothing to save.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    from keelwatch.cli.logs import start_logging
    from keelwatch.service.loop import Service
    from keelwatch.service.setup import Setup
    from keelwatch.transport.addresses import state_directory

    start_logging()
    service = Service(lambda: Setup.load(pipeline, model, monitor), state_directory(state_dir))
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    service.run()

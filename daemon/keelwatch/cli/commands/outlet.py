"""`keelwatch outlet`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote
from keelwatch.cli.options import PipelineName


def outlet(
    pipeline: PipelineName,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Which of its `outlets`, if it has several.")
    ] = None,
    bookmarks: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Where MQTT and webhook outlets note the last alarm that they delivered.",
            show_default="STATE_DIR/outlets",
        ),
    ] = None,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Send alarms to Signal K, a bridge, MAVLink, MQTT, a webhook, Prometheus or a modem."""
    import signal
    from urllib.parse import quote

    from keelwatch.cli.logs import start_logging
    from keelwatch.config.load import load_pipeline
    from keelwatch.errors import KeelwatchError
    from keelwatch.outlets.relay import Relay
    from keelwatch.transport.addresses import state_directory

    settings = load_pipeline(pipeline)
    if not settings.outlets:
        raise KeelwatchError(f"{pipeline}: it has no `outlets`; docs/outlets.md shows some")
    if name is None and len(settings.outlets) == 1:
        [name] = settings.outlets
    if name is None or name not in settings.outlets:
        raise KeelwatchError(f"name one of the outlets: {', '.join(settings.outlets)}")
    start_logging()
    title, folder = Path(pipeline).stem, bookmarks or state_directory(state_dir) / "outlets"
    relay = Relay(
        title,
        settings.outlets[name],
        folder / f"{quote(f'{title}.{name}', safe='')}.json",
        state_dir=state_dir,
        remote=remote(connect, key, server_key),
        grace=settings.startup_grace,
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: relay.stop())
    relay.run()

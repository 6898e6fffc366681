"""`keelwatch publish`."""

from pathlib import Path
from typing import Annotated

import typer

from keelwatch.cli.connection import Connect, Key, ServerKey, StateDir, remote
from keelwatch.cli.options import PipelineName


def publish(
    pipeline: PipelineName,
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    speed: Annotated[
        float, typer.Option(metavar="X", help="Times real time. 0 or `inf` is full speed.")
    ] = 1.0,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name by which the service knows it.")
    ] = None,
    state_dir: StateDir = None,
    connect: Connect = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Feed a log to the service as an adapter would, and wait until all of it is acknowledged."""
    from itertools import chain
    from math import inf

    from keelwatch.config.load import load_pipeline
    from keelwatch.errors import KeelwatchError
    from keelwatch.sources.logs import read_log
    from keelwatch.sources.pacing import paced
    from keelwatch.transport.publisher import Publisher

    if not speed >= 0:
        raise KeelwatchError(f"the speed must be above zero, not {speed:g}")
    settings = load_pipeline(pipeline)
    blocks = read_log(log, settings)
    if (first := next(blocks, None)) is None:
        raise KeelwatchError(f"{log}: there are no samples in it")
    # Whole logs follow each other as runs of one source. Partial ones may be played side by side.
    whole = set(first.channels) >= set(settings.channels)
    source = source or ("log" if whole else f"log-{first.channels[0]}"[:128])
    far = remote(connect, key, server_key)
    with Publisher(source, state_dir=state_dir, remote=far, live=False) as publisher:
        # The clock starts once there is someone to listen, or the start would come in a burst.
        if not publisher.connected(2.0):
            typer.echo(f"waiting for the service at {publisher.endpoint}", err=True)
            publisher.connected(None)
        blocks = chain([first], blocks)
        for block in blocks if speed in (0, inf) else paced(blocks, speed):
            publisher.publish(block, wait=True)
        publisher.flush()

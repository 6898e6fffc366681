"""`keelwatch demo`."""

from typing import Annotated

from typer import Option

from keelwatch.cli.options import Json


def demo(
    console: Annotated[
        bool, Option("--console", help="Open the web console, on a dive that repeats its mishaps.")
    ] = False,
    speed: Annotated[
        float | None,
        Option(
            min=0.5,
            max=50,
            metavar="X",
            help="Times real time.",
            show_default="3, or 1 with a console",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Watch a simulated AUV lose a sensor and break a propeller, through real sockets."""
    from keelwatch.cli.demo.processes import playing
    from keelwatch.cli.demo.screen import Screen
    from keelwatch.cli.demo.story import CONSOLE_LAPS

    laps, speed = (CONSOLE_LAPS, speed or 1) if console else (1, speed or 3)
    screen = Screen(json=json, laps=laps)
    screen.introduce(speed)
    with playing(speed, laps, screen.open_console if console else None) as events:
        screen.show(events)

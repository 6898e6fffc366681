"""`keelwatch demo`."""

from typing import Annotated

from typer import Option

from keelwatch.cli.options import Json


def demo(
    speed: Annotated[float, Option(min=0.5, max=50, metavar="X", help="Times real time.")] = 3.0,
    json: Json = False,
) -> None:
    """Watch a simulated AUV lose a sensor and break a propeller, through real sockets."""
    from keelwatch.cli.demo.processes import playing
    from keelwatch.cli.demo.screen import Screen

    screen = Screen(json=json)
    screen.introduce(speed)
    with playing(speed) as events:
        screen.show(events)

"""Finds the commands, and turns failures into one plain line."""

import importlib
import os
import pkgutil
import sys

import typer

from keelwatch.cli import commands
from keelwatch.errors import KeelwatchError

# The extra that provides each optional library.
EXTRAS = {"torch": "train", "onnx": "train", "onnxscript": "train", "scipy": "matlab"}
EXTRAS |= {"bokeh": "reports", "starlette": "console", "uvicorn": "console"}
EXTRAS |= {"pymavlink": "mavlink", "pymodbus": "modbus", "pynmeagps": "nmea0183"}
EXTRAS |= {"can": "nmea2000", "nmea2000": "nmea2000", "serial": "nmea0183"}
EXTRAS |= {"paho": "mqtt", "websockets": "signalk"}
EXTRAS |= {"h5py": "matlab", "mcap": "ros", "rosbags": "ros"}
EXTRAS |= {"nptdms": "tdms", "pyulog": "ulog", "soundfile": "wav"}
EXTRAS |= {"dask": "dask", "distributed": "dask"}
EXTRAS |= {"prometheus_client": "prometheus", "urllib3": "webhook"}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Onboard condition monitoring for ships and AUVs.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(
            getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
        )
    return app


def main() -> None:
    # The matrices here are small, so a pool of threads would mostly spin, and on a busy computer
    # makes training many times slower.
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    try:
        build_app()(prog_name="keelwatch")
    except KeelwatchError as error:
        sys.exit(f"keelwatch: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"keelwatch: {place}{error.strerror or error}")
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in EXTRAS:
            raise
        sys.exit(
            f"keelwatch: this needs {library}. In Keelwatch's source folder, run: "
            f"pip install '.[{EXTRAS[library]}]'"
        )

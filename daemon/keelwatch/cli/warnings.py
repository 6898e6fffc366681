"""Warnings, on standard error."""

from collections.abc import Iterable

import typer

from keelwatch.cli.events import printable


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"keelwatch: warning: {printable(warning)}.", err=True)

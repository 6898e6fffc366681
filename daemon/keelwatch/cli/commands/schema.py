"""`keelwatch schema`."""

import typer


def schema() -> None:
    """Print the JSON Schema of a pipeline, for an editor to check and complete it."""
    import msgspec

    from keelwatch.config.pipeline import Pipeline

    typer.echo(msgspec.json.format(msgspec.json.encode(msgspec.json.schema(Pipeline))))

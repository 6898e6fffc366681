"""What every section of a pipeline or a manifest has in common."""

from typing import Annotated

from msgspec import Meta, Struct

# The upper bounds also refuse YAML's `.inf` and `.nan`.
type Seconds = Annotated[float, Meta(ge=0, le=1e7)]
type Positive = Annotated[float, Meta(gt=0, le=1e12)]
type Name = Annotated[str, Meta(min_length=1, max_length=128)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a check that is silently off."""

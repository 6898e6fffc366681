"""How each architecture is trained."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from keelwatch.errors import KeelwatchError

if TYPE_CHECKING:
    from torch import nn

    from keelwatch.training.examples import Examples

FITTERS = {
    "default": "keelwatch.training.default.fit:fit",
    "ae-drsn": "keelwatch.training.abhfa:fit",
}


class Fit(Protocol):
    """Gives a network in eval mode, with its `options`. `progress` takes the share done."""

    def __call__(
        self,
        examples: Examples,
        *,
        seed: int,
        epochs: int | None,
        progress: Callable[[float], None],
    ) -> nn.Module: ...


def fitter(arch: str) -> Fit:
    if arch not in FITTERS:
        raise KeelwatchError(f"no architecture is called `{arch}`; use {', '.join(FITTERS)}")
    fit: Fit = resolve_name(FITTERS[arch])
    return fit

"""How each architecture is trained."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from keelwatch.errors import KeelwatchError

if TYPE_CHECKING:
    from torch import nn

    from keelwatch.training.examples import Examples
    from keelwatch.training.run import Run

FITTERS = {
    "default": "keelwatch.training.default.fit:fit",
    "ae-drsn": "keelwatch.training.abhfa:fit",
    "se-sdctnet": "keelwatch.training.se_sdctnet:fit",
    "haamtcn": "keelwatch.training.haamtcn:fit",
    "as-lslf": "keelwatch.training.as_lslf:fit",
    "hgan-gcn": "keelwatch.training.hgan_gcn:fit",
}
GRADING = {"as-lslf", "default"}
"""Those that learn severity."""
SEMI_SUPERVISED = {"default", "hgan-gcn"}
"""Those that learn from unlabelled logs."""

type Fit = Callable[[Examples, Run], nn.Module]
"""Gives a network in eval mode, with its `options`."""


def fitter(arch: str) -> Fit:
    if arch not in FITTERS:
        raise KeelwatchError(f"no architecture is called `{arch}`; use {', '.join(FITTERS)}")
    fit: Fit = resolve_name(FITTERS[arch])
    return fit

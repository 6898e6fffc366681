"""The table of architectures."""

from collections.abc import Mapping
from pkgutil import resolve_name

from torch import nn

from keelwatch.networks.base import Shape

NETWORKS = {
    "default": "keelwatch.networks.default:DefaultNetwork",
    "ae-drsn": "keelwatch.networks.ae_drsn:AeDrsn",
    "se-sdctnet": "keelwatch.networks.se_sdctnet:SeSdctNet",
    "haamtcn": "keelwatch.networks.haamtcn:Haamtcn",
    "as-lslf": "keelwatch.networks.as_lslf:AsLslf",
    "hgan-gcn": "keelwatch.networks.hgan_gcn:HganGcn",
}


def build(arch: str, shape: Shape, options: Mapping[str, object]) -> nn.Module:
    """An untrained network."""
    if arch not in NETWORKS:
        raise ValueError(f"no architecture is called `{arch}`; use {', '.join(NETWORKS)}")
    network: nn.Module = resolve_name(NETWORKS[arch])(shape, **options)
    return network

"""Follow an input through a list of layers."""

from padlib.networks.published import NETWORKS
from padlib.networks.tracing import Layer, trace

__all__ = ["NETWORKS", "Layer", "trace"]

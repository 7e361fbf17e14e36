"""What the real frameworks do with padding, where they differ, and how to port between them."""

from padlib.frameworks.comparison import compare
from padlib.frameworks.porting import port
from padlib.frameworks.rules import predict

__all__ = ["compare", "port", "predict"]

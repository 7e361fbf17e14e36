"""Linux's native sandbox, and the limits that are watched from outside on any system."""

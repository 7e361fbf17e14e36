"""The padding course: its exercises, their diagnosis, and the building of its notebooks."""

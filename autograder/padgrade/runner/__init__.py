"""Grade one notebook: read it, run it in another process, and have the results judged."""

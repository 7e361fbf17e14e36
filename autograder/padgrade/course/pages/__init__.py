"""Self-contained web pages, which need no network and run no script."""

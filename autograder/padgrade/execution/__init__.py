"""Grade one student's files: run them in another process, and have the results judged."""

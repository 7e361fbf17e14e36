"""Marking written answers: a page goes out to each marker, and a file of marks comes back."""

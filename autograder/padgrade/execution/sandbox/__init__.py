"""Confine students' code: the files it reads, its system calls, and how much it uses."""

"""What keeps students' code in its place: files, system calls, and caps on what it uses."""

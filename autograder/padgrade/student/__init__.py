"""What a student calls: `check` and `progress`."""

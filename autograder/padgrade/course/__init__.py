"""Everything that touches a course folder: lessons, releases, the gradebook and feedback."""

"""Find, read and rebuild what one student handed in. Nothing here runs it."""

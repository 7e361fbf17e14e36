"""The course folder: its settings, its roster, its releases and what was handed in."""

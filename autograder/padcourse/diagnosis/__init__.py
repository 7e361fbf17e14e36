"""The lessons' diagnosers: they know of windows, padding and formulas, as padgrade does not."""

"""Grade a class, store the results, and say how each student's marks stand."""

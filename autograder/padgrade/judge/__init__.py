"""Decide what an answer's results are worth, and say what is wrong with them."""

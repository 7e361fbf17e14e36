"""Find by experiment why an answer is wrong. Start at `explain.py`.

Nothing here can change a mark. Work is counted in steps and not in seconds, so an answer gets the
same words on any computer.
"""

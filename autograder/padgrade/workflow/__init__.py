"""The steps of staff's work, which the command line and the screen both call."""

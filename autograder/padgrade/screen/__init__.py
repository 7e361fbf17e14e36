"""`padgrade open`: the staff's screen, as web pages on this machine."""

"""Learning platforms: their downloads coming in, and their grade sheets going out."""

"""Learning platforms: their downloads coming in, and grade sheets and feedback going out."""

"""What leaves a course for students or another service: handouts, the site, keys, Gradescope."""

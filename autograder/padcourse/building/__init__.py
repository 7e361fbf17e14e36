"""What is made from the lessons' sources: notebooks, a new course, the demo and the handout."""

"""Quizzes on paper: a page for each student, and a key."""

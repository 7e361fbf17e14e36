"""Lesson 11, in which each student has a padding rule of their own."""

"""A story as a page or a program reads it."""

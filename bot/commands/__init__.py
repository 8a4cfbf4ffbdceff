"""One registry, and one file for each family of commands."""

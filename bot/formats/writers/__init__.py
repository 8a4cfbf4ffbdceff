"""Writers of the files that a story is exported as."""

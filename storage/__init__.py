"""Records, schema, queries and migrations."""

"""The story map and the HTTP API."""

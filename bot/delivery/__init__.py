"""Bring a channel's posts to the state that the core asks for."""

"""The session core: every rule, once, for all platforms."""

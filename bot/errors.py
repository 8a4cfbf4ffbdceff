"""The two kinds of error that people are meant to read. Anything else is a fault to log."""


class SetupError(Exception):
    """Forktale cannot run as configured. The text is one sentence with the cause and the fix."""

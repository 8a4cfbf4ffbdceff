"""The two kinds of error that people are meant to read. Anything else is a fault to log."""

from bot.delivery.platform import Button


class SetupError(Exception):
    """Forktale cannot run as configured. The text is one sentence with the cause and the fix."""


class Refusal(Exception):
    """An expected "no", shown to whoever asked. It undoes the whole action."""

    def __init__(self, reason: str, *offers: Button) -> None:
        super().__init__(reason)
        self.offers = offers

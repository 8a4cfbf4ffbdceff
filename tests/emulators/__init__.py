"""Discord, Telegram and the model APIs, on loopback."""

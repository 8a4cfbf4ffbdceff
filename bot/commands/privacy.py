"""Commands over a person's own data."""

from bot.commands.registry import Family

family = Family("People")

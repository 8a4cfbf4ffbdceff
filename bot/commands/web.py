"""The command that opens a story's page."""

from bot.commands.registry import Family

family = Family("People")

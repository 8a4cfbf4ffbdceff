"""The moderators' command that erases text for good."""

from bot.commands.registry import Family

family = Family("People")

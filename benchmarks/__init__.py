"""Measurements. Run one with `python -m benchmarks.NAME` from the checkout."""

import logging

logging.getLogger("bot.moderation.access").disabled = True  # No claim codes among the figures.

"""Measurements. Run one with `python -m benchmarks.NAME` from the checkout."""

import logging
import sys

# No claim codes among the figures. Tests borrow from here too, and some of them read the code.
logging.getLogger("bot.moderation.access").disabled = "pytest" not in sys.modules

"""How much a prompt may hold, and what is learned about that from the provider."""

import logging
from dataclasses import dataclass

from bot.models.interface import ContextOverflowError, Model
from bot.models.settings import ModelSettings

log = logging.getLogger(__name__)

_SMALLEST_WINDOW = 512
_MARGIN = 0.9
"""Of the room in the window, because counts are estimates."""


def _steady(size: int) -> int:
    """Rounded down coarsely, so that what is cut to it reads the same while the total drifts."""
    shift = max(0, size.bit_length() - 3)
    return size >> shift << shift


@dataclass(frozen=True, slots=True)
class Budget:
    """In our own estimated tokens."""

    total: int

    @property
    def one_message(self) -> int:
        return _steady(self.total * 2 // 5)

    @property
    def system(self) -> int:
        return _steady(self.total // 2)

    @property
    def lore(self) -> int:
        return _steady(self.total // 4)

    @property
    def pins(self) -> int:
        return self.system // 3

    @property
    def summary(self) -> int:
        return min(self.total // 5, 4000)

    @property
    def summary_part(self) -> int:
        return min(self.summary // 2, 700)

    @property
    def recall(self) -> int:
        return min(self.total // 8, 340)

    @property
    def prepare_at(self) -> int:
        """Past this, a summary is written in the background. What comes after it outlasts the swap."""
        return int(self.total * 0.78)


@dataclass(eq=False)
class Backend:
    name: str
    settings: ModelSettings
    model: Model
    window: int
    most_output: int
    rests_until: float = 0
    """After a failure, its fallback is asked instead until then."""
    takes_tools: bool = True
    """Until its server has refused them."""

    @property
    def output(self) -> int:
        return min(self.most_output, self.window // 4)

    def limit(self, context_tokens: int) -> int:
        """In the provider's tokens."""
        return min(context_tokens, int((self.window - self.output) * _MARGIN))

    def budget(self, context_tokens: int, scale: float) -> Budget:
        return Budget(int(self.limit(context_tokens) / scale))

    def overflowed(self, error: ContextOverflowError, estimate: int, scale: float) -> float:
        """Learn from a refused prompt, and return the scale to count by from now on."""
        if error.window and error.window < self.window:
            self.shrink(error.window, "refused a longer prompt")
        elif error.window:
            # The window was right, so the count was low.
            return max(scale * 1.25, (self.window - self.output) / max(estimate, 1) * 1.25)
        else:
            self.shrink(
                int(min(self.window, estimate * scale + self.output) * 0.7), "refused a longer prompt"
            )
        return scale

    def shrink(self, window: int, because: str) -> None:
        self.window = max(window, _SMALLEST_WINDOW)
        log.warning(
            "The model %s %s, so its window is taken as %d tokens; set context_window to say otherwise.",
            *(self.name, because, self.window),
        )

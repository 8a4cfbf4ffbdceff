"""What a model reads during one run. It only grows, until one deep cut makes room for many more rounds."""

from collections.abc import Sequence
from dataclasses import replace

from bot.context import tokens, tool_rounds
from bot.context.layout import Window, add_turn
from bot.context.tool_rounds import Round
from bot.models.interface import Prompt, Reply, Turn
from storage.records import ToolUse

_SMALLEST_RESULT, _LARGEST_RESULT = 100, 8000
_LONGEST_NOTES = 1200
_ASKING_TOKENS = 100
"""Always kept free, for the request for notes."""


class Transcript:
    def __init__(self, window: Window, hint: str = "") -> None:
        self.total = window.budget.total
        self.rounds: list[Round] = []
        self._hint, self._turns, self._size = hint, list[Turn](), 0
        self._whole: list[ToolUse] = []
        self._model = ""
        self._asked = 0
        """How many of `_turns` the last request that was answered held."""
        self._unseen = 0
        """What the provider counts beyond our estimate, such as reasoning that goes back."""
        self.rebase(window)

    def rebase(self, window: Window) -> None:
        """Put the run on another history."""
        self.window = window = window.squeezed()
        base = window.prompt(self._hint)
        turns = list(base.turns)
        add_turn(turns, Turn("user", base.tail))
        self._base = replace(base, turns=turns, tail="")
        self._base_size = window.tokens + tokens.count(self._hint)
        self._drop_reasoning()

    def hand_to(self, model: str) -> None:
        """Name the model that the next request is for."""
        if model != self._model:
            self._model = model
            self._drop_reasoning()

    def _drop_reasoning(self) -> None:
        """It is bound to its model, and to all that came before it."""
        self._turns = [replace(turn, native=None) for turn in self._turns]

    def take_up(self, rounds: Sequence[Round], said: str = "", instruction: str = "") -> None:
        """Start from what the reply had done before it was stopped."""
        self.rounds = list(rounds)
        self._turns = tool_rounds.turns_of(rounds, self.total // 3)
        add_turn(self._turns, Turn("assistant", tokens.clip(said, self.total // 3)))
        if self._turns and (instruction or self._turns[-1].role == "assistant"):
            self._turns.append(Turn("user", instruction or "[Carry on from here.]"))
        self._size = tool_rounds.size_of_turns(self._turns)

    def forget_rounds(self, said: str) -> None:
        """For a server that takes no tools."""
        rounds = self.rounds
        self.take_up((), said)
        self.rounds = rounds

    @property
    def estimate(self) -> int:
        return self._base_size + self._size

    @property
    def left(self) -> int:
        return self.total - self.estimate - self._unseen - _ASKING_TOKENS * bool(self._turns)

    @property
    def history_room(self) -> int:
        """What the prompt may hold before the run's own rounds, once those need their half."""
        fixed = self.window.tool_tokens + tokens.count(self.window.system)
        return (self.total + fixed) // 2

    def prompt(self, tail: str = "", *, as_last_asked: bool = False) -> Prompt:
        turns = list(self._base.turns)
        for turn in self._turns[: self._asked] if as_last_asked else self._turns:
            if turn.native:
                turns.append(turn)
            else:
                add_turn(turns, turn)
        return replace(self._base, turns=turns, tail=tail)

    def result_tokens(self, calls: int) -> int:
        """Of the room for rounds, so that several fit between two cuts."""
        room = self.total - min(self._base_size, self.history_room)
        return max(min(room // 8, room // 5 // calls, _LARGEST_RESULT), _SMALLEST_RESULT)

    def visible(self, calls: int) -> Round:
        """The results that the next prompt will hold whole. None, if this round may bring a cut."""
        return self._whole if self.left > (calls + 1) * self.result_tokens(calls) else []

    def answered(self, reply: Reply, scale: float) -> None:
        self._asked = len(self._turns)
        if used := reply.usage:
            written = tokens.count(reply.text + "".join(call.arguments for call in reply.tool_calls))
            thought = max(0, round(used.output_tokens / scale) - written)
            self._unseen = max(0, round(used.input_tokens / scale) - self.estimate) + thought

    def add(self, uses: Round, reply: Reply | None) -> None:
        """Show the model a round that has all its results."""
        # Stripped as it is stored, or the next turn's prompt would part from the cached one here.
        said = reply.text.strip() if reply else uses[0].get("said", "")
        asking, *results = tool_rounds.round_turns(said, uses)
        turns = [replace(asking, native=reply.native if reply else None), *results]
        self._turns += turns
        self._size += tool_rounds.size_of_turns(turns)
        self._whole += uses

    @property
    def notes_request(self) -> str:
        """Nothing, if a cut would drop nothing that the model has read."""
        words = self._notes_tokens * 3 // 5
        return (
            "[Your steps above are about to leave your context. Call no tool now. Write notes for yourself, "
            f"in at most {words} words: what you have found, with names and line numbers, what is done and "
            "what is left. Include what your earlier notes say.]"
        ) * (self._asked > 0 and len(self.rounds) > 1)

    def cut(self, notes: str) -> None:
        """Keep only the last round, and an account of the others."""
        if len(self.rounds) > 1:
            earlier = self.rounds[tool_rounds.first_shown(self.rounds)][0].get("notes", "")
            self.rounds[-1][0]["notes"] = tokens.clip(notes.strip() or earlier, self._notes_tokens)
        self._turns = tool_rounds.turns_of(self.rounds, max(0, self.total - self._base_size) * 3 // 4)
        if self._turns and self._turns[-1].role == "assistant":
            self._turns.append(Turn("user", "[Carry on from here.]"))
        self._size = tool_rounds.size_of_turns(self._turns)
        self._whole, self._asked, self._unseen = [], 0, 0

    @property
    def _notes_tokens(self) -> int:
        return min(self.total // 16, _LONGEST_NOTES)

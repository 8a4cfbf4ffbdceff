"""The prompt is a pure function of the path, ordered from what changes least to what changes most."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bot.cast.troupe import Troupe
from bot.context import tokens, tool_rounds
from bot.context.budget import Budget
from bot.context.digest import digest_of
from bot.context.system import TOOL_RULES
from bot.models.interface import Image, Prompt, Tool, Turn
from storage.records import Message, Summary

_GO_ON = "[Carry on from here.]"
_KINDS = {"prose": "(adds to the story) ", "chapter": "(begins a chapter) "}
QUOTE_TOKENS = 30
_FENCED = r"(?P<code>^(?P<fence>```+)[^`\n]*\n(?:(?!```).*\n)*+(?P=fence)[ \t]*$)"
_LABEL = r"[^\n:：={};]{1,56}(?<!\d(?=:\d))[:：](?!//)"
# A later line that could pass for another speaker's, or for one of ours. Code in a fence is plainly quoted.
_IMITATION = re.compile(
    rf"{_FENCED}|(?<=[\n\r\v\f\x85\u2028\u2029])(?=[^\w\n]{{0,8}}[\[［<]|{_LABEL})", re.MULTILINE
)


def speaker(name: str) -> str:
    """A display name that cannot pass for anything else at the start of a line."""
    return " ".join(re.sub(r"[\[\]［］<>:：#]", " ", name).split())[:48] or "Someone"


def spoken(name: str, text: str) -> str:
    return f"{name}: " + _IMITATION.sub(lambda found: found["code"] or f"{name}: ", text)


def quoted(message: Message, size: int) -> str:
    words = " ".join(message.text[: size * 8].split())
    return f"{message.author_name or 'you'}, “{tokens.opening(words, size)}”"


@dataclass(frozen=True, kw_only=True)
class Window:
    """All that one prompt is made from."""

    budget: Budget
    system: str
    messages: Sequence[Message]
    troupe: Troupe = field(default_factory=Troupe)
    summary: Summary | None = None
    prepared: Summary | None = None
    story_so_far: str = ""
    recalled: str = ""
    images: Mapping[str, Image] = field(default_factory=dict)
    most_each: int | None = None
    """A tighter cut for each message than the budget's."""
    tools: Sequence[Tool] = ()
    """Without any, earlier calls are left out too, as a server that takes no tools would refuse them."""
    guided: bool = True
    """Whether the rules for a chat's tools follow `system`."""
    soul: str | None = None
    """In work mode, the part of `system` that the first reply freezes."""

    @cached_property
    def cut_at(self) -> int:
        return self.most_each or self.budget.one_message

    def cost(self, message: Message) -> int:
        own = message.tokens - self._saved_by_diffs.get(message.id, 0)
        return min(own, self.cut_at) + self._lore_tokens.get(message.id, 0)

    @cached_property
    def _saved_by_diffs(self) -> dict[int, int]:
        saved, seen = Counter[int](), set[str]()
        for message in self.messages:
            for file in message.attachments or ():
                if file.get("base") in seen:
                    saved[message.id] += tokens.count(file["shown"]) - tokens.count(file["changes"])
                seen.add(file["digest"])
        return saved

    @cached_property
    def lore(self) -> dict[int, str]:
        """What follows each message: the lore that it was the first in this window to call for."""
        blocks, seen = dict[int, str](), set[str]()
        for message in self.messages:
            new = [key for key, _ in (message.lore["fired"] if message.lore else ()) if key not in seen]
            seen.update(new)
            if texts := new and self.troupe.texts(new, secret=False):
                blocks[message.id] = "\n".join(["[Lore, for you alone]", *texts])
        return blocks

    @cached_property
    def _lore_tokens(self) -> dict[int, int]:
        return {key: tokens.count(block) for key, block in self.lore.items()}

    @cached_property
    def history_tokens(self) -> int:
        return sum(map(self.cost, self.messages))

    @cached_property
    def tool_tokens(self) -> int:
        if not self.tools:
            return 0
        offered = (json.dumps([tool.name, tool.description, tool.parameters]) for tool in self.tools)
        return tokens.count(TOOL_RULES) + sum(tokens.count(each) + 3 * tokens.FRAME for each in offered)

    @property
    def fixed_tokens(self) -> int:
        framed = sum(tokens.of_message("", part) for part in (self.system, self.story_so_far) if part)
        return framed + tokens.count(self.recalled) + (self.tool_tokens if self.tools else 0)

    @property
    def tokens(self) -> int:
        return self.fixed_tokens + self.history_tokens

    @property
    def fits(self) -> bool:
        return self.tokens <= self.budget.total

    @property
    def full(self) -> bool:
        """Whether it is time to swap a summary in. Room is always kept for recall."""
        return self.tokens - tokens.count(self.recalled) > self.budget.total - self.budget.recall

    def ending_with(self, message: Message) -> "Window":
        return replace(self, messages=[*(m for m in self.messages if m.id != message.id), message])

    def prompt(self, instruction: str) -> Prompt:
        turns, tail = self._turns(), "\n\n".join(filter(None, [self.recalled, instruction]))
        system = f"{self.system}\n\n{TOOL_RULES}" if self.tools and self.guided else self.system
        if turns[-1].role == "assistant":
            return Prompt(system, [*turns, Turn("user", tail or _GO_ON)], self.tools)
        return Prompt(system, turns, self.tools, tail=tail)

    def _turns(self) -> list[Turn]:
        turns = [Turn("user", f"[The story so far]\n{self.story_so_far}")] if self.story_so_far else []
        seen: set[str] = set()
        for message in self.messages:
            if message.tool_rounds and self.tools:
                message = message._replace(text=tool_rounds.after(message.tool_rounds, message.text))
                room = self.cut_at - min(tokens.count(message.text), self.cut_at // 2)
                for turn in tool_rounds.turns_of(message.tool_rounds or (), room):
                    add_turn(turns, turn)
            if message.kind != "hidden":
                add_turn(turns, self._turn(message, seen))
            if message.id in self.lore:
                add_turn(turns, Turn("user", self.lore[message.id]))
        if not turns or turns[0].role == "assistant":
            turns.insert(0, Turn("user", "[The story begins.]"))
        return turns

    def squeezed(self) -> "Window":
        """The last rung: a window that fits whatever it holds, with no model call and no write."""
        if self.fits:
            return self
        total, kept = self.budget.total, list(self.messages[-2:])
        window = replace(self, system=tokens.clip(self.system, self.budget.system), recalled="")
        if window.fits:
            return window
        room = total - tokens.count(window.system) - self.tool_tokens - self.budget.summary - 16
        for message in reversed(self.messages[:-2]):
            if sum(map(self.cost, kept)) + self.cost(message) > room:
                break
            kept.insert(0, message)
        dropped = digest_of(self.messages[: -len(kept)], self.budget.summary_part) if kept else ""
        so_far = tokens.clip(f"{self.story_so_far}\n{dropped}".strip(), self.budget.summary)
        window = replace(window, story_so_far=so_far, messages=kept)
        if window.fits:
            return window
        bare = [message._replace(lore=None) for message in kept]
        return replace(window, messages=bare, most_each=max(16, room // max(1, len(kept))))

    def _words(self, message: Message) -> str:
        name, text = message.author_name, message.text
        if message.role == "assistant":
            # A lone character needs no label, and would only learn to write one.
            alone = [message.character_id] == list(self.troupe.characters)
            return f"{name}: {text}" if name and text and not alone else text
        if message.kind == "roll":
            return f"[Dice, rolled by {name}] {name}: {text}"
        if message.quotes and (
            earlier := next((m for m in self.messages if m.position == message.quotes), None)
        ):
            text = f"(replying to {quoted(earlier, QUOTE_TOKENS - 8)}) {text}"
        return spoken(name, _KINDS.get(message.kind, "") + text)

    def _turn(self, message: Message, seen: set[str]) -> Turn:
        text, images = self._words(message), []
        for file in message.attachments or ():
            name, shown = file["name"], file["changes"] if file.get("base") in seen else file["shown"]
            if file["digest"] in seen:
                text += f"\n[Attached again, unchanged: {name}]"
            elif "image" in file and file["digest"] in self.images:
                text += f"\n[Attached picture: {name}]"
                images.append(self.images[file["digest"]])
            elif "image" in file:
                text += f"\n[Attached picture, which you cannot see: {name}]"
            else:
                fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
                text += f"\n[Attached file: {name}]\n{fence}\n{shown}\n{fence}"
            seen.add(file["digest"])
        if (cost := self.cut_at) < message.tokens:
            cost //= 2 if message.tool_rounds and self.tools else 1
            images = images[: cost // 2 // tokens.IMAGE]
            text = tokens.clip(text, cost - len(images) * tokens.IMAGE - 4)
        return Turn(message.role, text, images=tuple(images))


def add_turn(turns: list[Turn], turn: Turn) -> None:
    """Roles must alternate, so neighbours of one role share a turn."""
    if not (turn.text.strip() or turn.tool_calls or turn.answers):
        return
    if turns and turns[-1].role == turn.role != "tool":
        last = turns.pop()
        text = "\n\n".join(filter(None, [last.text, turn.text]))
        turn = replace(turn, text=text, images=last.images + turn.images)
    turns.append(turn)

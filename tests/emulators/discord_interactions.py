"""Discord's side of an interaction: one first answer within three seconds, then follow-ups."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.emulators import discord_rules as rules
from tests.emulators.chat import Post
from tests.emulators.discord_api import Api, Call
from tests.emulators.discord_rules import ApiError, require
from tests.emulators.discord_world import BOT, BOT_NAME, PRIVATE, Channel

COMMAND, PRESS, AUTOCOMPLETE, SUBMIT = 2, 3, 4, 5
MESSAGE, THINKING, SILENT, CHOICES, MODAL = 4, 5, 6, 8, 9


@dataclass(eq=False)
class Interaction:
    kind: int
    channel: Channel
    person: str
    pressed: Post | None
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    expired: bool = False
    first_answer: int | None = None
    data: dict = field(default_factory=dict)
    spinning: bool = False  # "Forktale is thinking…" is on screen.
    original: Post | None = None


class Interactions(Api):
    def __init__(self, limits: bool) -> None:
        super().__init__(limits)
        self.interactions: dict[str, Interaction] = {}  # By token.
        self.modals: dict[str, Interaction] = {}  # By the person who has it open.

    def routes(self) -> dict[str, Callable[[Call], Any]]:
        return super().routes() | {
            "POST /interactions/{interaction}/{token}/callback": self._first_answer,
            "POST /webhooks/{application}/{token}": self._follow_up,
            "DELETE /webhooks/{application}/{token}/messages/@original": self._delete_original,
        }

    async def interact(
        self, kind: int, channel: Channel, person: str, data: dict, pressed: Post | None = None
    ) -> Interaction:
        """Returns once the bot has acknowledged it, or Discord has given up."""
        token, private = f"interaction-token-{self.mint()}", channel.type == PRIVATE
        interaction = self.interactions[token] = Interaction(kind, channel, person, pressed)
        member = self.member(person) | {"permissions": str(self.permissions(person))}
        event = {"id": self.mint(), "application_id": BOT, "type": kind, "token": token, "version": 1}
        event |= {"data": data, "channel": self.describe(channel), "attachment_size_limit": 10 * 2**20}
        event |= {"user": self.user(person), "context": 1} if private else {"member": member, "context": 0}
        event |= {"message": pressed.raw} if pressed else {}
        self.gateway.emit("INTERACTION_CREATE", event | channel.address)
        try:
            await asyncio.wait_for(interaction.answered.wait(), 3)
        except TimeoutError:
            interaction.expired = True
            self.rejected.append(f"This interaction failed: {data}")
        return interaction

    def _first_answer(self, call: Call) -> dict:
        interaction = self.interactions.get(call.path["token"])
        if interaction is None or interaction.expired:
            raise ApiError(404, 10062, "Unknown interaction")
        if interaction.first_answer:
            raise ApiError(400, 40060, "Interaction has already been acknowledged.")
        kind, data = call.body["type"], call.body.get("data") or {}
        fitting = {
            MESSAGE: interaction.kind != AUTOCOMPLETE,
            THINKING: interaction.kind != AUTOCOMPLETE,
            SILENT: interaction.pressed is not None,
            CHOICES: interaction.kind == AUTOCOMPLETE,
            MODAL: interaction.kind in (COMMAND, PRESS),
        }
        require(fitting.get(kind), f"answer type {kind} to interaction type {interaction.kind}")
        result: dict = {"interaction": {"id": call.path["interaction"], "type": interaction.kind}}
        if kind == MESSAGE:
            interaction.original = self._show(interaction, data, data.get("flags", 0))
            result["resource"] = {"type": kind, "message": interaction.original.raw}
        elif kind == CHOICES:
            rules.check_choices(data["choices"])
        elif kind == MODAL:
            rules.check_modal(data)
            self.modals[interaction.person] = interaction
        interaction.first_answer, interaction.data, interaction.spinning = kind, data, kind == THINKING
        interaction.answered.set()
        return result

    def _acknowledged(self, call: Call) -> Interaction:
        interaction = self.interactions.get(call.path["token"])
        if interaction is None or not interaction.first_answer:
            raise ApiError(404, 10015, "Unknown Webhook")
        return interaction

    def _follow_up(self, call: Call) -> dict:
        interaction = self._acknowledged(call)
        if not interaction.spinning:
            return self._show(interaction, call.body, call.body.get("flags", 0)).raw
        # The first follow-up replaces the spinner, and is as public as the spinner was.
        interaction.original = self._show(interaction, call.body, interaction.data.get("flags", 0))
        interaction.spinning = False
        return interaction.original.raw

    def _delete_original(self, call: Call) -> None:
        interaction = self._acknowledged(call)
        # After a silent acknowledgement, the "original" is the post whose button was pressed.
        original = interaction.pressed if interaction.first_answer == SILENT else interaction.original
        if original and not original.deleted:
            self.withdraw(original)
        elif not interaction.spinning:
            raise ApiError(404, 10008, "Unknown Message")
        interaction.spinning = False

    def _show(self, interaction: Interaction, body: dict, flags: int) -> Post:
        post = self.draft(interaction.channel, BOT_NAME, type=20, webhook_id=BOT, application_id=BOT)
        post.only_for = interaction.person if flags & rules.EPHEMERAL else None
        return self.fill(post, body)

"""Slash commands, context menus, buttons, modals and autocomplete.

Each is routed by what the event itself carries, so a button or an open modal outlives a restart.
"""

import asyncio
import io
from contextlib import suppress
from dataclasses import replace
from typing import Any

import discord
from discord import InteractionType

from adapters.discord import commands, drawing, incoming, picking
from adapters.discord.lanes import NETWORK_FAULTS, Lanes
from adapters.discord.places import person_of, place_of
from adapters.recent import Recent
from bot.commands.catalogue import COMMANDS
from bot.delivery import markup
from bot.delivery.platform import Answer, Button, File, Form
from bot.events import Request, Upload
from bot.hub import Hub

# Discord allows 3 s. Deferring at once would be simpler, but a modal has to be the first answer.
_PATIENCE_SECONDS = 1.5
_MOST_CHOICES, _CHOICE_LENGTH = 25, 100
_HELD_FORM = "discord-form:"
_MOST_HELD_FORMS = 50
_NOT_EVERYONE = Answer("Pick a person, or a role other than @everyone.", refused=True)


class Interactions:
    def __init__(self, hub: Hub, lanes: Lanes) -> None:
        self._hub = hub
        self._lanes = lanes
        self._held_forms: Recent[str, Form] = Recent(_MOST_HELD_FORMS)

    async def handle(self, interaction: discord.Interaction, channel_id: int) -> None:
        if self._hub.share.may_be_replaced():
            return  # The first answer wins, and ours would deny what the new owner is doing.
        request = Request(
            place=place_of(interaction.guild_id, channel_id, interaction.channel),
            person=person_of(interaction.user, interaction.permissions),
            receipt=f"discord:{interaction.id}",
        )
        if interaction.type is InteractionType.autocomplete:
            await self._suggest(interaction, request)
            return
        asked = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            group.create_task(_acknowledge_if_slow(interaction, asked))
            answer = await self._ask(interaction, channel_id, request)
            asked.set()
        await self._show(interaction, answer or Answer())

    async def _ask(
        self, interaction: discord.Interaction, channel_id: int, request: Request
    ) -> Answer | None:
        # A command acts on the posts before it, and one of those may still be downloading.
        await self._lanes.caught_up(channel_id)
        data: Any = interaction.data
        if interaction.type is InteractionType.modal_submit:
            typed = data["components"][0]["component"].get("value") or ""
            return await self._hub.press(request, data["custom_id"], typed)
        if interaction.type is InteractionType.component:
            if not data["custom_id"].startswith(_HELD_FORM):
                return await self._hub.press(request, data["custom_id"])
            form = self._held_forms.get(data["custom_id"])
            return Answer(form=form) if form else Answer("That editor has expired. Run the command again.")
        resolved = data.get("resolved", {})
        if data["type"] == commands.MESSAGE_MENU:
            command, request = (
                commands.MENUS.get(data["name"]),
                replace(request, target=int(data["target_id"])),
            )
            if command and any(option.kind.startswith("person") for option in command.options):
                writer = await picking.writer(resolved["messages"][data["target_id"]], interaction.guild)
                request = replace(request, target_author=writer)
            return await self._hub.command(request, command.name if command else data["name"])
        if picking.is_everyone(resolved, interaction.guild_id):
            return _NOT_EVERYONE
        name, values, _ = _slash_command(data)
        request = replace(request, upload=_upload(data), target_author=picking.picked(resolved))
        return await self._hub.command(request, name, _joined(name, values))

    async def _suggest(self, interaction: discord.Interaction, request: Request) -> None:
        name, values, focused = _slash_command(interaction.data)
        found: list[str] = []
        if focused in values:
            typed = list(values.values())[: list(values).index(focused) + 1]
            # Autocomplete cannot be deferred.
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    found = await self._hub.suggest(request, name, typed)
        fitting = [each for each in found if 0 < len(each) <= _CHOICE_LENGTH][:_MOST_CHOICES]
        await interaction.response.autocomplete(
            [discord.app_commands.Choice(name=c, value=c) for c in fitting]
        )

    async def _show(self, interaction: discord.Interaction, answer: Answer) -> None:
        if answer.form:
            if not interaction.response.is_done() and interaction.type is not InteractionType.modal_submit:
                await interaction.response.send_modal(drawing.modal(answer.form))
                return
            answer = self._hold(interaction, answer, answer.form)
        pages = _pages(answer)
        if answer.file:
            await _send_file(interaction, answer.file, pages or [{}])
            return
        for page in pages:
            await _send(interaction, page)
        if not pages:
            if not interaction.response.is_done():
                await _acknowledge(interaction)
            if interaction.message is None:
                await interaction.delete_original_response()

    def _hold(self, interaction: discord.Interaction, answer: Answer, form: Form) -> Answer:
        """Offer a form that Discord will not open now behind a button, whose press can open it."""
        action = f"{_HELD_FORM}{interaction.id}"
        self._held_forms[action] = form
        return Answer(
            answer.text or markup.escape(form.title), (Button("Open the editor", action), *answer.buttons)
        )


async def _send(interaction: discord.Interaction, page: dict[str, Any]) -> None:
    send = interaction.followup.send if interaction.response.is_done() else interaction.response.send_message
    await send(**page, ephemeral=True, suppress_embeds=True, allowed_mentions=discord.AllowedMentions.none())


async def _send_file(interaction: discord.Interaction, file: File, pages: list[dict[str, Any]]) -> None:
    if not interaction.response.is_done():
        await _acknowledge(interaction)  # The upload may outlast the time for a first answer.
    try:
        await _send(interaction, pages[0] | {"file": discord.File(io.BytesIO(file.data), file.name)})
    except (discord.HTTPException, *NETWORK_FAULTS) as error:
        cause = "the connection to Discord failed"
        if isinstance(error, discord.HTTPException):
            cause = (
                "it is too large for Discord" if error.status == 413 else f"Discord answered {error.status}"
            )
        await _send(interaction, {"content": markup.escape(f"{file.name} could not be sent: {cause}.")})
        return
    for page in pages[1:]:
        await _send(interaction, page)


async def _acknowledge_if_slow(interaction: discord.Interaction, asked: asyncio.Event) -> None:
    try:
        await asyncio.wait_for(asked.wait(), _PATIENCE_SECONDS)
    except TimeoutError:
        # A lost acknowledgement must not cancel what the person asked for. The answer will log it.
        with suppress(discord.HTTPException, *NETWORK_FAULTS):
            await _acknowledge(interaction)


async def _acknowledge(interaction: discord.Interaction) -> None:
    # Only what comes from a message can be acknowledged silently; a command shows a spinner.
    await interaction.response.defer(ephemeral=True, thinking=interaction.message is None)


def _slash_command(data: Any) -> tuple[str, dict[str, str], str | None]:
    """The command's full name, each option's value in the registry's order, and the one being typed."""
    name, options = data["name"], data.get("options", [])
    if options and options[0]["type"] == commands.SUB_COMMAND:
        name, options = f"{name} {options[0]['name']}", options[0].get("options", [])
    # Discord lists options in the order in which the person filled them in.
    values = {option.name: "" for option in COMMANDS[name].options} if name in COMMANDS else {}
    values |= {
        option["name"]: picking.as_text(option, data.get("resolved", {}))
        for option in options
        if option["type"] != commands.ATTACHMENT
    }
    return name, values, next((option["name"] for option in options if option.get("focused")), None)


def _joined(name: str, values: dict[str, str]) -> str:
    unset = {option.name: option.unset for option in COMMANDS[name].options} if name in COMMANDS else {}
    words: list[str] = []
    for key, value in reversed(values.items()):
        if word := value or (words and unset.get(key)):
            words.insert(0, word)
    return " ".join(words)


def _upload(data: Any) -> Upload | None:
    files = data.get("resolved", {}).get("attachments", {}).values()
    return next((incoming.upload(file["filename"], file["size"], file["url"]) for file in files), None)


def _pages(answer: Answer) -> list[dict[str, Any]]:
    """The answer as messages: its text first, then as many as its buttons need."""
    pages: list[dict[str, Any]] = [{"content": markup.protect(part)} for part in drawing.split(answer.text)]
    for start in range(0, len(answer.buttons), drawing.MOST_BUTTONS):
        if start or not pages:
            pages.append({})
        pages[-1]["view"] = drawing.button_rows(answer.buttons[start : start + drawing.MOST_BUTTONS])
    return pages

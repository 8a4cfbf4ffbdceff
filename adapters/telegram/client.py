"""Connect to Telegram and serve it until cancelled."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator
from functools import partial

from telegram import BotCommand
from telegram.error import InvalidToken, TelegramError

from adapters.telegram import groups, handing
from adapters.telegram.polling import WRONG_TOKEN, Poller, Turns
from adapters.telegram.routing import Router
from adapters.telegram.settings import TelegramSettings
from adapters.telegram.transport import Api
from bot.commands.catalogue import COMMANDS, GROUPS
from bot.errors import SetupError
from bot.hub import Hub

log = logging.getLogger(__name__)

START_SECONDS = 15.0
PRIVACY_MODE = (
    "Privacy mode is on, so %s does not see mentions in a group unless it is an admin there. "
    "Make it one, or send /setprivacy to @BotFather, choose Disable and add the bot again."
)


async def serve(settings: TelegramSettings, hub: Hub) -> None:
    async with signed_in(settings) as api:
        await serve_with(api, settings, hub)


@contextlib.asynccontextmanager
async def signed_in(settings: TelegramSettings) -> AsyncIterator[Api]:
    api = api_for(settings)
    try:
        await sign_in(api)
        if not api.can_read_all_group_messages:
            log.warning(PRIVACY_MODE, api.name)
        await _publish_commands(api)
        yield api
    finally:
        await api.shutdown()


async def serve_with(api: Api, settings: TelegramSettings, hub: Hub) -> None:
    """Among workers, the owner of the first partition asks Telegram for everyone's updates."""
    divided = hub.share.is_partition
    try:
        async with asyncio.TaskGroup() as tasks:
            router = Router(api, hub, tasks, settings.reactions)
            await hub.attach(router.platform)
            tasks.create_task(groups.check_all(api, hub))
            if divided or settings.webhook_url:
                tasks.create_task(hub.take_events(partial(handing.take, Turns(tasks, router.plan))))
            if hub.share.number:
                return
            log.info("Connected to Telegram as %s.", api.name)
            sender = handing.Sender(api, hub.handover, hub.tell_of_outage, divided)
            if settings.webhook_url:
                from adapters.telegram import webhook

                if not divided:
                    tasks.create_task(webhook.serve(settings, sender))
                await webhook.register(api, settings)
            else:
                plan = sender.plan if divided else router.plan
                await Poller(api, tasks, plan, hub.share.may_be_replaced).run()
    except ExceptionGroup as group:
        # The jobs handle their own faults, so this is the intake's, which callers expect bare.
        raise group.exceptions[0] from None


def api_for(settings: TelegramSettings) -> Api:
    token = settings.token.get_secret_value().strip() if settings.token else ""
    if not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", token):
        raise SetupError(
            "The Telegram token does not look like 123456:ABC-def: "
            "copy it again from @BotFather into [telegram] token or TELEGRAM_TOKEN."
        )
    return Api(settings.api_url, token)


async def sign_in(api: Api) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            await api.initialize()
    except InvalidToken:
        raise SetupError(WRONG_TOKEN) from None
    except (TelegramError, TimeoutError) as error:
        raise SetupError(
            f"Telegram cannot be reached ({str(error) or 'no answer'}): "
            "check the network, and [telegram] api_url if you set it."
        ) from None


async def _publish_commands(api: Api) -> None:
    # Telegram has no sub-commands, so "mod set" is listed once, as /mod.
    menu = {}
    for command in COMMANDS.values():
        name = command.name.partition(" ")[0]
        menu[name] = GROUPS.get(name, command.help)
    try:
        await api.set_my_commands([BotCommand(*entry) for entry in menu.items()], read_timeout=START_SECONDS)
    except TelegramError as error:
        log.warning("Could not update Telegram's command menu (%s); the commands work without it.", error)

"""Check a Telegram bot's set-up. It never asks for updates, which would oust a running bot's poll."""

from collections.abc import AsyncIterator

from telegram.error import TelegramError

from adapters.telegram.client import PRIVACY_MODE, START_SECONDS, api_for, sign_in
from adapters.telegram.polling import WRONG_TOKEN
from adapters.telegram.settings import TelegramSettings
from bot.errors import SetupError
from bot.findings import Finding, failure, good, warning


class Checkup:
    def __init__(self, settings: TelegramSettings) -> None:
        self._settings = settings
        self.link: str | None = None
        """To a private chat with the bot. Known once the token has been accepted."""

    async def findings(self) -> AsyncIterator[Finding]:
        try:
            api = api_for(self._settings)
        except SetupError as error:
            yield failure(error, "token")
            return
        try:
            await sign_in(api)
            self.link = api.link
            yield good(f"The token works, for the bot {api.name}.")
            if not api.can_join_groups:
                yield warning(
                    "The bot cannot be added to groups; send /setjoingroups to @BotFather to allow it."
                )
            if api.can_read_all_group_messages:
                yield good("Privacy mode is off.")
            else:
                yield warning(PRIVACY_MODE % api.name)
            # The webhook's address is not shown, because such addresses often hold a secret.
            if (
                not self._settings.webhook_url
                and (await api.get_webhook_info(read_timeout=START_SECONDS)).url
            ):
                yield warning(
                    "This bot has a webhook, which Forktale removes when it starts; "
                    "if another service relies on it, give Forktale a bot of its own."
                )
        except SetupError as error:
            yield failure(error, "token" if str(error) == WRONG_TOKEN else None)
        except TelegramError as error:
            yield warning(f"Telegram did not say whether the bot has a webhook ({error}); check again later.")
        finally:
            await api.shutdown()

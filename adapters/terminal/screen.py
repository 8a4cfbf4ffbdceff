"""Draws for a person: finished posts go to the scrollback, streams stay live above the prompt."""

from typing import Final

from prompt_toolkit.application import get_app, get_app_or_none
from prompt_toolkit.formatted_text import ANSI
from rich.console import Console
from rich.text import Text

from adapters.terminal.transcript import Transcript, printable
from bot.delivery import markup
from bot.delivery.markup import Style
from bot.delivery.platform import Answer, View
from bot.events import PostId

_LOOKS: Final = {
    Style.BOLD: "bold",
    Style.ITALIC: "italic",
    Style.UNDERLINE: "underline",
    Style.STRIKE: "strike",
    Style.SPOILER: "reverse",
    Style.CODE: "cyan",
    Style.PRE: "cyan",
    Style.LINK: "underline",
    Style.QUOTE: "green",
}
_QUIET: Final = "bright_black"
_ROWS_FOR_INPUT: Final = 6


class Screen:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._console = Console(highlight=False)
        # The prompt reads escape codes back, even where the console itself takes none.
        self._canvas = Console(force_terminal=True, color_system="standard", legacy_windows=False)

    async def show(self, post: PostId, view: View | None) -> None:
        if news := self._transcript.update(post, view):
            await self._print(_styled(news.text), _plain(news.note, _QUIET))
        get_app().invalidate()

    async def echo(self, line: str) -> None:
        await self._print(_plain(f"> {line}", "bold"))

    async def answer(self, answer: Answer) -> None:
        await self._print(_styled(answer.text, base="yellow" if answer.refused else ""))

    async def remark(self, text: str) -> None:
        await self._print(_plain(text, _QUIET))

    def above_prompt(self, hints: str) -> ANSI:
        """The newest lines of each stream, in equal shares of the window, then a line of hints."""
        streams = list(self._transcript.streams.values())
        width, height = self._console.size
        share = max(1, (height - _ROWS_FOR_INPUT) // max(1, len(streams)) - 2)
        rows: list[Text] = []
        for number, view in enumerate(streams, 1):
            if len(streams) > 1:
                rows.append(_plain(f"── {number} of {len(streams)} ──", _QUIET))
            body = _joined(_styled(view.text, streaming=True), _plain(view.note, _QUIET))
            rows += [*body.wrap(self._canvas, width - 1)[-share:], Text()]
        if hints:
            rows += _plain(hints, _QUIET).wrap(self._canvas, width - 1)
        with self._canvas.capture() as drawing:
            for row in rows:
                self._canvas.print(row, soft_wrap=True)
        return ANSI(drawing.get())

    async def _print(self, *texts: Text) -> None:
        if not any(texts):
            return
        # `in_terminal` would leave raw mode meanwhile, and garble the keys that arrive just then.
        app = get_app_or_none()
        if app:
            await app.renderer.wait_for_cpr_responses()
            app.renderer.erase()
        self._console.print(_joined(*texts), end="\n\n", width=self._console.width - 1)
        if app and app.is_running:
            app.renderer.request_absolute_cursor_position()
            app.invalidate()


def _joined(*texts: Text) -> Text:
    return Text("\n").join(filter(None, texts))


def _plain(text: str, look: str) -> Text:
    return Text(printable(text), look)


def _styled(markdown: str, *, streaming: bool = False, base: str = "") -> Text:
    styled = markup.parse(printable(markdown), streaming)
    text = Text(styled.text, base)
    for span in styled.spans:
        text.stylize(_LOOKS[span.style], span.start, span.end)
    # Not every terminal has hyperlinks, and those that do would hide where one leads.
    for span in reversed(styled.spans):
        if span.style is Style.LINK:
            text = text[: span.end] + Text(f" ({span.detail})", _QUIET) + text[span.end :]
    return text

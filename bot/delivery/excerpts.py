"""Short quotations of story text, for lists and notices."""

from bot.delivery import markup


def plain_excerpt(text: str, length: int, *, end: bool = False) -> str:
    """One line from the start, or the end, with no markup and no spoilers."""
    styled = markup.parse(text)
    plain = styled.text
    for span in styled.spans:
        if span.style is markup.Style.SPOILER:
            plain = plain[: span.start] + "▒" * (span.end - span.start) + plain[span.end :]
    line = " ".join(plain.split())
    if len(line) <= length:
        return line
    return f"…{line[1 - length :].lstrip()}" if end else f"{line[: length - 1].rstrip()}…"


def excerpt(text: str, length: int, *, end: bool = False) -> str:
    """The same, ready to stand in Markdown."""
    return markup.escape(plain_excerpt(text, length, end=end))

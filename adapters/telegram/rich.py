"""A rich message, which has blocks and no `text`, flattened to text and entities.

The library predates these messages, so they arrive as plain JSON. Unknown kinds give up their text.
"""

from typing import Any

from telegram import MessageEntity

from adapters.telegram.drawing import units

_ENTITY_TYPES = {
    **{kind: kind for kind in ("bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre")},
    **{kind: kind for kind in ("blockquote", "mention", "bot_command")},
    "heading": "bold",
    "pullquote": "blockquote",
    "url": "text_link",
}
_CONTENT = (
    "summary",
    "text",
    "alternative_text",
    "expression",
    "blocks",
    "items",
    "cells",
    "caption",
    "credit",
)


def flatten(rich_message: dict[str, Any]) -> tuple[str, list[MessageEntity]]:
    page = _Page()
    page.join(rich_message["blocks"], "\n\n")
    return "".join(page.pieces), sorted(page.entities, key=lambda entity: (entity.offset, -entity.length))


class _Page:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.entities: list[MessageEntity] = []
        self._length = 0

    def join(self, nodes: list[Any], separator: str) -> None:
        for index, node in enumerate(nodes):
            self._add(separator if index else "")
            self._add(node)

    def _add(self, node: Any) -> None:
        if isinstance(node, str):
            self.pieces.append(node)
            self._length += units(node)
        elif isinstance(node, list):
            self.join(node, "")
        else:
            start = self._length
            self._fill(node)
            if (kind := _ENTITY_TYPES.get(node.get("type"))) and self._length > start:
                details = {"url": node.get("url"), "language": node.get("language")}
                self.entities.append(MessageEntity(kind, start, self._length - start, **details))

    def _fill(self, node: dict[str, Any]) -> None:
        if node.get("type") == "divider":
            self._add("---")
        if "label" in node:
            self._add(f"{node['label']} ")
        for index, key in enumerate(key for key in _CONTENT if node.get(key)):
            self._add("\n" if index else "")
            if key == "cells":
                for number, row in enumerate(node[key]):
                    self._add("\n" if number else "")
                    self.join(row, " | ")
            elif key in ("blocks", "items"):
                self.join(node[key], "\n")
            else:
                self._add(node[key])

"""The bodies of requests, and of the responses that are not the core's own."""

import base64
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from bot.atlas.sights import Listing, Prose
from bot.delivery.platform import Answer, Button, Form
from bot.session.intake import MAX_MESSAGE_CHARACTERS

ID = r"^[1-8]?[0-9]{1,18}$"
"""Every id that is made before the year 2255, and nothing that overflows 63 bits."""

_Text = Annotated[str, Field(max_length=MAX_MESSAGE_CHARACTERS)]


class NewSession(BaseModel):
    mode: Literal["chat", "work", "auto"] | None = None
    model: Annotated[str, Field(max_length=200)] | None = None
    title: Annotated[str, Field(max_length=200)] | None = None


class Created(BaseModel):
    session_id: str


class Sessions(BaseModel):
    sessions: list[Listing]
    by_link: bool
    next: str | None
    """The `before` of the next page."""


class Said(BaseModel):
    message: Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_CHARACTERS)]


class Typed(BaseModel):
    command: Annotated[_Text, Field(examples=["/regen", "/context"])]
    message_id: Annotated[str, Field(pattern=ID)] | None = None


class Pressed(BaseModel):
    action: Annotated[str, Field(max_length=200)]
    text: _Text | None = None


class Usable(BaseModel):
    name: str
    usage: str
    help: str


class Attached(BaseModel):
    name: str
    base64: str


class Answered(BaseModel):
    """`text` is Markdown. A button's or a form's `action` goes to `presses`."""

    text: str
    prose: Prose
    buttons: tuple[Button, ...]
    form: Form | None
    file: Attached | None

    @classmethod
    def of(cls, answer: Answer) -> "Answered":
        file = None
        if answer.file:
            file = Attached(name=answer.file.name, base64=base64.b64encode(answer.file.data).decode())
        return cls(
            text=answer.text, prose=Prose.of(answer.text), buttons=answer.buttons, form=answer.form, file=file
        )


class Refused(BaseModel):
    detail: str
    buttons: tuple[Button, ...] = ()

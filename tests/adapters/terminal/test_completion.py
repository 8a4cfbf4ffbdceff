import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from adapters.terminal.completion import CommandCompleter
from bot.events import Request
from tests.stage import HALL, person


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("/mod limit spa", ["space"]),
        ("/mod limit space $2", ["$20/month"]),
        ("/mod limit person test:mira 200k tok", ["200k tokens/day"]),
        ("/mod block test:mira 7", ["7d"]),
        ("/mod block test:mi", []),
    ],
)
async def test_a_person_may_be_given_or_left_out(stage, typed, offered):
    completer = CommandCompleter(stage.hub, Request(place=HALL, person=person("admin")))
    found = completer.get_completions_async(Document(typed), CompleteEvent())

    assert [completion.text async for completion in found] == offered

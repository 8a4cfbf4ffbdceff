from tests.harness import until
from tests.scenarios.conftest import HALL


async def test_a_group_writes_votes_and_keeps_a_take(group):
    chat, model = group.chat, group.model
    await chat.command(HALL, "admin", "chapter", "The Harbour")
    await group.sees("The Harbour")
    await chat.command(HALL, "mira", "add", "The ship was late.")
    await group.sees("The ship was late.")

    model.will_say("A bell rang.", "A gull cried.")
    await chat.command(HALL, "mira", "takes", "2")
    await group.sees("A bell rang.", "Vote 1")
    second = await group.sees("A gull cried.", "Vote 2")
    assert model.requests[0].turns == model.requests[1].turns

    await chat.press(second, "Vote", "tobin")
    tally = await group.sees("Take 2: 1 vote")
    await chat.command(HALL, "mira", "vote", "2")
    assert await group.sees("Take 2: 2 votes") is tally

    await chat.command(HALL, "admin", "keep")
    assert await group.sees("A gull cried.", "🔄") is second
    await until(lambda: not group.showing("A bell rang."))
    await group.turn("tobin", "Who is aboard?", "Nobody.")
    assert ("gull" in model.last_prompt, "bell" in model.last_prompt) == (True, False)

"""How a contest looks: its buttons, its tally and its result. Votes are counts by take number."""

from collections.abc import Mapping

from bot.commands.buttons import button
from bot.delivery.platform import Button, View
from storage.records import Contest, Message

_LONGEST_BAR = 12


def vote_button(contest: Contest, take_id: int, label: str) -> Button:
    return button(label, "vote", take_id, seal=seal_of(contest))


def keep_button(contest: Contest, take_id: int, label: str) -> Button:
    return button(label, "keep", take_id, seal=seal_of(contest))


def seal_of(contest: Contest) -> str:
    """A take can stand in a later contest too, where an old button must not count."""
    return f"{contest.id:x}"


def by_number(takes: Mapping[int, Message], counts: Mapping[int, int]) -> dict[int, int]:
    return {number: counts.get(take.id, 0) for number, take in takes.items()}


def leaders(votes: Mapping[int, int]) -> list[int]:
    most = max(votes.values(), default=0)
    return [number for number, count in votes.items() if count == most > 0]


def result(votes: Mapping[int, int]) -> str:
    if not (ahead := leaders(votes)):
        return "Nobody voted."
    *others, last = ahead
    if not others:
        return f"Take {last} wins with {_counted(votes[last])}."
    tied = f"{', '.join(map(str, others))} and {last}"
    return f"It is a tie between takes {tied}, with {_counted(votes[last])} each."


def tally(votes: Mapping[int, int], state: str, buttons: tuple[Button, ...] = ()) -> View:
    lines = [
        f"Take {n}: {_counted(count)} {'█' * min(count, _LONGEST_BAR)}".rstrip() for n, count in votes.items()
    ]
    return View("\n".join(["**Vote**", *lines]), state[:200], buttons)


def _counted(votes: int) -> str:
    return f"{votes} vote{'s' * (votes != 1)}"

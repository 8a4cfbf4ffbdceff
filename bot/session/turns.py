"""Turn-taking: when a post is to get its reply."""

import time

from bot.events import Posted
from bot.session.rights import trailing_prompts
from bot.session.scene import Scene

_GATHER_SECONDS = 1.2
_ROUNDS_REMEMBERED = 3
_LOOK_BACK = 200


async def reply_due(scene: Scene, posted: Posted, *, addressed: bool) -> float | None:
    """None where this post asks for no reply. Call it before the post joins the path."""
    now, policy = time.time(), scene.policy
    soonest = now + _GATHER_SECONDS * (posted.unfinished or posted.missed)
    match policy.reply:
        case "mention":
            return soonest if addressed else None
        case "always":
            return soonest
        case "pause":
            return max(soonest, now + policy.pause_seconds)
        case "round" if await _still_to_post(scene) - {posted.author.id}:
            return scene.session.reply_due or now + policy.round_seconds
        case "round":
            return soonest
        case "manual":
            return None


async def _still_to_post(scene: Scene) -> set[str]:
    """The players are whoever wrote in the last few rounds."""
    recent = await scene.tree.last(_LOOK_BACK)
    this_round = trailing_prompts(recent)
    del recent[len(recent) - len(this_round) :]
    players: set[str] = set()
    for _ in range(_ROUNDS_REMEMBERED):
        while recent and recent[-1].role == "assistant":
            recent.pop()
        while recent and recent[-1].role == "user":
            players.add(recent.pop().author_id)
    return players - {message.author_id for message in this_round}

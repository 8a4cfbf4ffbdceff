"""What the two modes and the roles promise, spelled out apart from the tables. The tables must agree."""

import pytest

from bot.errors import Refusal
from bot.session import rules
from bot.session.rules import Action, Lock, Mode, Role

IDLE, GENERATING, COMPACTING = set(), {Lock.STREAMING}, {Lock.COMPACTING}

PROMISES = [
    # Action, while, in chat, in work
    (Action.REPLY_BELOW, IDLE, True, False),
    (Action.REPLY_BELOW, GENERATING, True, False),
    (Action.REGENERATE, IDLE, True, True),
    (Action.REGENERATE, GENERATING, False, False),
    (Action.SWITCH_BRANCH, IDLE, True, True),
    (Action.SWITCH_BRANCH, GENERATING, True, False),
    (Action.SWITCH_BRANCH, COMPACTING, False, False),
    (Action.DELETE_BRANCH, IDLE, True, False),
    (Action.DELETE_BRANCH, GENERATING, False, False),
    (Action.DELETE_BRANCH, COMPACTING, False, False),
    (Action.EDIT_REPLY, IDLE, True, False),
    (Action.EDIT_OWN, IDLE, True, False),
    (Action.RESEND, IDLE, True, True),
    (Action.DELETE_OWN, IDLE, True, True),
    (Action.DELETE_REPLY, IDLE, True, True),
    (Action.SWITCH_MODEL, IDLE, True, True),
    (Action.EDIT_SUMMARY, IDLE, True, True),
    (Action.SYSTEM_PROMPT, IDLE, True, False),
    (Action.NEW_TOPIC, IDLE, True, False),
    (Action.RESUME_TOPIC, IDLE, True, True),
    (Action.SEND, GENERATING, False, True),
    (Action.STEER, GENERATING, False, True),
    (Action.STOP, set(Lock), True, True),
]

ANY_MEMBER = {Action.SEND, Action.EDIT_OWN, Action.DELETE_OWN, Action.STOP, Action.COMPACT, Action.FORK}
ANY_MEMBER |= {Action.EXPORT, Action.SPEAK, Action.PERSONA, Action.ROLL}
ANY_MEMBER |= {Action.ADD_PROSE, Action.VOTE, Action.STEER}
WHOEVER_TOOK_PART = {
    *(Action.ASK_FOR_REPLY, Action.REGENERATE, Action.REPLY_BELOW, Action.CONTINUE, Action.CONTINUE_EARLIER),
    *(Action.KEEP_REPLY, Action.SWITCH_BRANCH, Action.NAME_BRANCH, Action.DELETE_BRANCH, Action.EDIT_REPLY),
    *(Action.DELETE_REPLY, Action.RESEND, Action.UNDO, Action.WRITE_TAKES),
}
THE_HOST = {
    *(
        Action.DISPLACE_OTHERS,
        Action.DELETE_OTHERS,
        Action.SYSTEM_PROMPT,
        Action.SWITCH_MODEL,
        Action.CHOOSE_MODE,
    ),
    *(Action.NEW_TOPIC, Action.RESUME_TOPIC, Action.EDIT_SUMMARY, Action.DELETE_SUMMARY, Action.PIN),
    *(Action.REPLACE_SESSION, Action.IMPORT, Action.SHAPE_CAST, Action.SHAPE_LORE, Action.AUTHORS_NOTE),
    *(Action.TAKE_BACK_ROLL, Action.BEGIN_CHAPTER, Action.CHANGE_VOTE, Action.KEEP_TAKE),
}


def open_to(role, control="participants"):
    return {action for action in Action if rules.permits(role, action, control)}


def allowed(action, mode, held):
    try:
        rules.check(action, mode, Role.OWNER, "participants", held)
    except Refusal:
        return False
    return True


@pytest.mark.parametrize(("action", "held", "chat", "work"), PROMISES)
def test_each_mode_keeps_its_promise(action, held, chat, work):
    assert (allowed(action, Mode.CHAT, held), allowed(action, Mode.WORK, held)) == (chat, work)


def test_who_may_rewrite():
    assert open_to(Role.MEMBER) == ANY_MEMBER
    assert open_to(Role.PARTICIPANT) == ANY_MEMBER | WHOEVER_TOOK_PART
    assert open_to(Role.HOST) == ANY_MEMBER | WHOEVER_TOOK_PART | THE_HOST
    assert open_to(Role.MODERATOR) == open_to(Role.OWNER) == open_to(Role.HOST) | {Action.MODERATE}


def test_control_loosens_or_tightens_only_what_members_may_do():
    assert open_to(Role.MEMBER, "anyone") == open_to(Role.HOST) - {
        Action.DELETE_OTHERS,
        Action.TAKE_BACK_ROLL,
    }
    assert open_to(Role.PARTICIPANT, "host") == ANY_MEMBER
    assert open_to(Role.HOST, "host") == open_to(Role.HOST, "anyone") == open_to(Role.HOST)

"""Three questions, each a table: does this mode offer it, may this person, and is it locked now?"""

from collections.abc import Mapping, Set
from enum import Enum, IntEnum, StrEnum
from typing import Final

from bot.errors import Refusal


class Action(Enum):
    """Each value finishes the sentence "You can't …"."""

    SEND = "send a message"
    ASK_FOR_REPLY = "ask for a reply to those posts"
    REGENERATE = "regenerate that reply"
    REPLY_BELOW = "add another reply to that turn"
    CONTINUE = "continue that reply"
    CONTINUE_EARLIER = "continue an earlier reply"
    KEEP_REPLY = "choose the reply to keep"
    STOP = "stop a reply"
    SWITCH_BRANCH = "switch branch there"
    NAME_BRANCH = "name that branch"
    DELETE_BRANCH = "delete that branch"
    EDIT_REPLY = "edit the bot's message"
    EDIT_OWN = "save an edit without resending it"
    RESEND = "resend that message"
    DELETE_OWN = "delete that message"
    DELETE_REPLY = "delete that reply"
    DELETE_OTHERS = "delete someone else's message"
    UNDO = "undo that"
    DISPLACE_OTHERS = "take other people's later posts out of the story"
    COMPACT = "compact the story"
    EDIT_SUMMARY = "edit the summary"
    DELETE_SUMMARY = "delete the summary"
    PIN = "change the pins"
    SWITCH_MODEL = "switch the model"
    CHOOSE_MODE = "choose the mode"
    SYSTEM_PROMPT = "set a system prompt"
    NEW_TOPIC = "start a new topic"
    RESUME_TOPIC = "go back to an earlier topic"
    REPLACE_SESSION = "replace a story that was active in the last day"
    FORK = "fork the story"
    IMPORT = "import a file"
    EXPORT = "export the story"
    SHAPE_CAST = "change the characters"
    SHAPE_LORE = "change the lore"
    AUTHORS_NOTE = "set the author's note"
    SPEAK = "have a character speak"
    PERSONA = "take a persona"
    ROLL = "roll dice"
    TAKE_BACK_ROLL = "take back a roll of the dice"
    ADD_PROSE = "add prose to the story"
    BEGIN_CHAPTER = "begin a chapter"
    WRITE_TAKES = "ask for several takes"
    VOTE = "vote on takes"
    CHANGE_VOTE = "change when a vote closes"
    KEEP_TAKE = "choose the take to keep"
    STEER = "steer a run"
    MODERATE = "use the moderators' commands"


class Mode(StrEnum):
    CHAT = "chat"
    WORK = "work"


class Lock(Enum):
    """In the order in which they are reported."""

    TARGET = "that message is still being written. Wait for it, or /stop it."
    STREAMING = "a reply is still being written. Wait for it, or /stop it."
    COMPACTING = "the story is being compacted. Try again in a moment."


class Role(IntEnum):
    BLOCKED = -1
    MEMBER = 0
    PARTICIPANT = 1
    """A member who wrote in the turn in question."""
    HOST = 2
    MODERATOR = 3
    OWNER = 4


_T, _S, _C = Lock.TARGET, Lock.STREAMING, Lock.COMPACTING


def _offered(*, chat: Set[Lock], work: Set[Lock] | None) -> Mapping[Mode, Set[Lock]]:
    return {Mode.CHAT: chat} if work is None else {Mode.CHAT: chat, Mode.WORK: work}


_ALWAYS = _offered(chat=set(), work=set())

# Action -> each mode that offers it -> the locks that refuse it there.
MODES: Final[Mapping[Action, Mapping[Mode, Set[Lock]]]] = {
    Action.SEND: _offered(chat={_S, _C}, work={_C}),
    Action.ASK_FOR_REPLY: _offered(chat={_S, _C}, work={_S, _C}),
    Action.REGENERATE: _offered(chat={_S}, work={_S}),
    Action.REPLY_BELOW: _offered(chat={_C}, work=None),
    Action.CONTINUE: _offered(chat={_S, _C}, work={_S, _C}),
    Action.CONTINUE_EARLIER: _offered(chat={_S, _C}, work=None),
    Action.KEEP_REPLY: _offered(chat={_S, _C}, work=None),
    Action.STOP: _ALWAYS,
    Action.SWITCH_BRANCH: _offered(chat={_C}, work={_S, _C}),
    Action.NAME_BRANCH: _ALWAYS,
    Action.DELETE_BRANCH: _offered(chat={_S, _C}, work=None),
    Action.EDIT_REPLY: _offered(chat={_T}, work=None),
    Action.EDIT_OWN: _offered(chat=set(), work=None),
    Action.RESEND: _offered(chat={_S, _C}, work={_S, _C}),
    Action.DELETE_OWN: _ALWAYS,
    Action.DELETE_REPLY: _ALWAYS,
    Action.DELETE_OTHERS: _ALWAYS,
    Action.UNDO: _offered(chat={_S, _C}, work={_S, _C}),
    Action.DISPLACE_OTHERS: _ALWAYS,
    Action.COMPACT: _offered(chat={_S, _C}, work={_S, _C}),
    Action.EDIT_SUMMARY: _offered(chat={_C}, work={_C}),
    Action.DELETE_SUMMARY: _offered(chat={_S, _C}, work={_S, _C}),
    Action.PIN: _ALWAYS,
    Action.SWITCH_MODEL: _ALWAYS,
    Action.CHOOSE_MODE: _ALWAYS,
    Action.SYSTEM_PROMPT: _offered(chat=set(), work=None),
    Action.NEW_TOPIC: _offered(chat=set(), work=None),
    Action.RESUME_TOPIC: _offered(chat=set(), work={_S, _C}),
    Action.REPLACE_SESSION: _ALWAYS,
    Action.FORK: _ALWAYS,
    Action.IMPORT: _ALWAYS,
    Action.EXPORT: _ALWAYS,
    Action.SHAPE_CAST: _ALWAYS,
    Action.SHAPE_LORE: _ALWAYS,
    Action.AUTHORS_NOTE: _offered(chat=set(), work=None),
    Action.SPEAK: _offered(chat={_S, _C}, work=None),
    Action.PERSONA: _ALWAYS,
    Action.ROLL: _ALWAYS,
    Action.TAKE_BACK_ROLL: _ALWAYS,
    Action.ADD_PROSE: _offered(chat=set(), work=None),
    Action.BEGIN_CHAPTER: _offered(chat=set(), work=None),
    Action.WRITE_TAKES: _offered(chat={_S, _C}, work=None),
    Action.VOTE: _offered(chat=set(), work=None),
    Action.CHANGE_VOTE: _offered(chat=set(), work=None),
    Action.KEEP_TAKE: _offered(chat={_S, _C}, work=None),
    Action.STEER: {Mode.WORK: set()},
    Action.MODERATE: _ALWAYS,
}

_EVERYONE = {"anyone": Role.MEMBER, "participants": Role.MEMBER, "host": Role.MEMBER}
_THE_TURN = {"anyone": Role.MEMBER, "participants": Role.PARTICIPANT, "host": Role.HOST}
_THE_SCENE = {"anyone": Role.MEMBER, "participants": Role.HOST, "host": Role.HOST}

# Action -> the channel's `control` setting -> the lowest role that may.
ROLES: Final[Mapping[Action, Mapping[str, Role]]] = {
    Action.SEND: _EVERYONE,
    Action.ASK_FOR_REPLY: _THE_TURN,
    Action.REGENERATE: _THE_TURN,
    Action.REPLY_BELOW: _THE_TURN,
    Action.CONTINUE: _THE_TURN,
    Action.CONTINUE_EARLIER: _THE_TURN,
    Action.KEEP_REPLY: _THE_TURN,
    Action.STOP: _EVERYONE,
    Action.SWITCH_BRANCH: _THE_TURN,
    Action.NAME_BRANCH: _THE_TURN,
    Action.DELETE_BRANCH: _THE_TURN,
    Action.EDIT_REPLY: _THE_TURN,
    Action.EDIT_OWN: _EVERYONE,
    Action.RESEND: _THE_TURN,
    Action.DELETE_OWN: _EVERYONE,
    Action.DELETE_REPLY: _THE_TURN,
    Action.DELETE_OTHERS: dict.fromkeys(_EVERYONE, Role.HOST),
    Action.UNDO: _THE_TURN,
    Action.DISPLACE_OTHERS: _THE_SCENE,
    Action.COMPACT: _EVERYONE,
    Action.EDIT_SUMMARY: _THE_SCENE,
    Action.DELETE_SUMMARY: _THE_SCENE,
    Action.PIN: _THE_SCENE,
    Action.SWITCH_MODEL: _THE_SCENE,
    Action.CHOOSE_MODE: _THE_SCENE,
    Action.SYSTEM_PROMPT: _THE_SCENE,
    Action.NEW_TOPIC: _THE_SCENE,
    Action.RESUME_TOPIC: _THE_SCENE,
    Action.REPLACE_SESSION: _THE_SCENE,
    Action.FORK: _EVERYONE,
    Action.IMPORT: _THE_SCENE | {"moderators": Role.MODERATOR},
    Action.EXPORT: _EVERYONE,
    Action.SHAPE_CAST: _THE_SCENE,
    Action.SHAPE_LORE: _THE_SCENE,
    Action.AUTHORS_NOTE: _THE_SCENE,
    Action.SPEAK: _EVERYONE,
    Action.PERSONA: _EVERYONE,
    Action.ROLL: _EVERYONE,
    Action.TAKE_BACK_ROLL: dict.fromkeys(_EVERYONE, Role.HOST),
    Action.ADD_PROSE: _EVERYONE,
    Action.BEGIN_CHAPTER: _THE_SCENE,
    Action.WRITE_TAKES: _THE_TURN,
    Action.VOTE: _EVERYONE,
    Action.CHANGE_VOTE: _THE_SCENE,
    Action.KEEP_TAKE: _THE_SCENE,
    Action.STEER: _EVERYONE,
    Action.MODERATE: dict.fromkeys(_EVERYONE, Role.MODERATOR),
}

# What a moderator's lock keeps away from canon. One with no target changes the story from its start.
REWRITES: Final = {
    *(Action.REGENERATE, Action.REPLY_BELOW, Action.CONTINUE, Action.CONTINUE_EARLIER, Action.KEEP_REPLY),
    *(Action.EDIT_REPLY, Action.EDIT_OWN, Action.RESEND, Action.EDIT_SUMMARY, Action.UNDO),
    *(Action.DELETE_OWN, Action.DELETE_REPLY, Action.DELETE_OTHERS, Action.DELETE_BRANCH),
}

_WHO = {
    Role.MEMBER: "someone who is not blocked",
    Role.PARTICIPANT: "someone who wrote in that turn, the host or a moderator",
    Role.HOST: "the host or a moderator",
    Role.MODERATOR: "a moderator",
}

_STABLE = "Work mode keeps its history stable."
_INSTEAD = {
    Action.REPLY_BELOW: "/regen writes another take.",
    Action.WRITE_TAKES: "/regen writes another take.",
    Action.EDIT_OWN: "/resend saves it and gets a new reply.",
    Action.SYSTEM_PROMPT: "Work mode has the /soul instead.",
    Action.STEER: "/stop ends a reply, and /regen takes a hint.",
    Action.NEW_TOPIC: "/new starts another story.",
}


def offers(mode: Mode, action: Action) -> bool:
    return mode in MODES[action]


def permits(role: Role, action: Action, control: str) -> bool:
    return role >= ROLES[action][control]


def locked(action: Action, mode: Mode, held: Set[Lock]) -> Lock | None:
    return next((lock for lock in Lock if lock in held and lock in MODES[action][mode]), None)


def check(action: Action, mode: Mode, role: Role, control: str, held: Set[Lock]) -> None:
    if not offers(mode, action):
        raise Refusal(f"You can't {action.value} in {mode} mode. {_INSTEAD.get(action, _STABLE)}")
    if not permits(role, action, control):
        raise Refusal(f"Only {_WHO[ROLES[action][control]]} can {action.value}.")
    if lock := locked(action, mode, held):
        raise Refusal(f"You can't {action.value} now: {lock.value}")

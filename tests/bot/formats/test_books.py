import pytest

from bot.cast.records import Book, Entry, Logic
from tests.bot.formats.imports import as_json, card, content_of, ignored_in

TOLL = Entry(content="Two coins.", title="Toll", keys=("toll", "/fa{1,2}re/i"), order=7)
WORLD = {"key": [" toll ", "", "/fa{1,2}re/i"], "keysecondary": [], "comment": "Toll", "order": "7"}
EMBEDDED = {"keys": ["toll", "/fa{1,2}re/i"], "name": "Toll", "insertion_order": 7, "use_regex": True}
TEXT = {"content": "Two coins."}


async def entry_of(fields, **settings):
    book = await content_of(as_json({"entries": [{"keys": ["toll"]} | TEXT | fields]} | settings))
    return book.entries[0]


@pytest.mark.parametrize(
    "value",
    [
        {"entries": {"0": WORLD | TEXT, "1": None}, "originalData": {"entries": [EMBEDDED]}},
        {"entries": {"0": WORLD | TEXT | dict.fromkeys(["disable", "probability", "scanDepth", "sticky"])}},
        {"name": "Saga", "description": "Of the river.", "entries": [EMBEDDED | TEXT]},
        {"spec": "lorebook_v3", "data": {"entries": [EMBEDDED | TEXT]}},
        {"character_book": {"entries": [EMBEDDED | TEXT]}},
        {"lorebookVersion": 5, "entries": [EMBEDDED | {"text": "Two coins."}]},
        [EMBEDDED | TEXT],
    ],
)
async def test_every_shape_of_book_reads_alike(value):
    assert await content_of(as_json(value)) == Book(name="Saga", entries=(TOLL,))


async def test_settings_are_read_from_world_info_and_from_a_cards_extensions():
    shared = {"selectiveLogic": 3, "probability": "40", "sticky": 2, "cooldown": 3, "delay": 4, "group": "g"}
    world = {"scanDepth": 0, "caseSensitive": True, "matchWholeWords": False, "delayUntilRecursion": True}
    world |= {"key": ["toll"], "keysecondary": ["coin"], "disable": "true", "groupWeight": 5}
    extensions = {"scan_depth": 0, "match_whole_words": False, "delay_until_recursion": 1, "group_weight": 5}
    embedded = {"keys": ["toll"], "secondary_keys": ["coin"], "selective": True, "enabled": False}
    embedded |= {"case_sensitive": True, "extensions": shared | extensions | {"case_sensitive": None}}
    file = await content_of(as_json(card(character_book={"entries": [embedded | TEXT]})))

    assert file.card.book.entries[0] == await entry_of(world | shared)
    assert file.card.book.entries[0] == Entry(
        content="Two coins.",
        keys=("toll",),
        secondary_keys=("coin",),
        logic=Logic.ALL,
        enabled=False,
        probability=40,
        scan_depth=0,
        case_sensitive=True,
        whole_words=False,
        delay_until_recursion=1,
        sticky=2,
        cooldown=3,
        delay=4,
        group="g",
        group_weight=5,
    )


async def test_settings_that_are_switched_off_do_not_apply():
    fields = {"secondary_keys": ["coin"], "selective": False, "probability": 5, "useProbability": False}
    assert await entry_of(fields) == Entry(content="Two coins.", keys=("toll",))


async def test_world_info_entries_are_in_the_order_of_their_numbers():
    entries = {number: WORLD | {"content": number} for number in ("10", "2", "0")}
    book = await content_of(as_json({"entries": entries}))
    assert [entry.content for entry in book.entries] == ["0", "2", "10"]


async def test_a_books_own_settings_reach_its_entries():
    entry = await entry_of({}, scan_depth=9, recursive_scanning=False)
    assert (entry.scan_depth, entry.prevent_recursion) == (9, True)


async def test_risu_keys_are_split_at_commas_and_its_folders_never_fire():
    entries = [
        {"key": "toll, /fa{1,2}re/i,", "secondkey": "a, b", "selective": True, "alwaysActive": True} | TEXT,
        {"key": "\uf000folder:1", "content": "", "mode": "folder"},
    ]
    toll, folder = (await content_of(as_json({"type": "risu", "data": entries}))).entries
    assert (toll.keys, toll.secondary_keys, toll.constant) == (TOLL.keys, ("a", "b"), True)
    assert (folder.keys, folder.enabled) == ((), False)


@pytest.mark.parametrize(
    ("lines", "effect"),
    [
        ("@@activate\r\n@@dont_activate", {"constant": True}),
        ("@@dont_activate", {"enabled": False}),
        ("@@activate_only_after 5\n@@@dont_activate", {"delay": 5}),
        ("@@unheard_of\n@@@scan_depth 8\n@@@dont_activate", {"scan_depth": 8}),
        ("@@exclude_keys a, b", {"secondary_keys": ("a", "b"), "logic": Logic.NONE}),
        ("@@depth 0\n", {}),
    ],
)
async def test_decorators_are_stripped_and_followed(lines, effect):
    entry = await entry_of({"content": f"{lines}\nTwo coins.\n@@activate"})
    assert entry == Entry(content="Two coins.\n@@activate", keys=("toll",), **effect)


async def test_what_will_not_be_acted_on_is_listed():
    entry = WORLD | {"content": "@@role user\n{{getvar::toll}}", "position": 4, "vectorized": True}
    ignored = await ignored_in(as_json({"entries": {"0": entry}}))
    for phrase in ("positions", "vectorised", "@@role", "getvar"):
        assert phrase in ignored

"""Small files and stories for the tests."""

import json

HOST = "Hana"


def jsonl(records):
    return "\n".join(map(json.dumps, records)).encode()


def read_jsonl(data):
    return [json.loads(line) for line in data.splitlines()]


def line(name, text, **fields):
    return {"name": name, "is_user": name in ("Mira", "Tomas"), "mes": text, **fields}


def chat(*lines, note=""):
    return jsonl([{"user_name": "unused", "chat_metadata": {"note_prompt": note}}, *lines])


def long_chat(count):
    return chat(*(line("Wren" if n % 2 else "Mira", f"Line {n}.") for n in range(count)))


CHAT = chat(
    line("Wren", "Good evening.", swipes=["Good day.", "Good evening.", "Go away."], swipe_id=1),
    line("Mira", "Any rooms?"),
    line("Tomas", "A hidden aside.", is_system=True),
    line("Wren", "*nods* One.", extra={"reasoning": "She is lying."}),
    line("Ash", "It is haunted.", swipes=["It is haunted.", "It is damp."], swipe_id=0),
    note="The ghost is Ash.",
)

CARD = json.dumps(
    {
        "spec": "chara_card_v2",
        "odd": {"kept": [1, None, "🕯"]},
        "data": {"name": "Wren", "description": "An innkeeper.", "first_mes": "Welcome.", "x": 2**70},
    }
).encode()


async def begin(play):
    await play.command(HOST, "/new The Inn")


async def exported(play, line, name=HOST):
    answer = await play.command(name, line)
    assert not answer.refused, answer.text
    return answer.file.data


def dump(play):
    """Every row that a story is made of."""
    tables = "channels sessions topics runs messages revisions summaries pins personas library in_use".split()  # noqa: SIM905
    return {table: play.sql.execute(f"SELECT * FROM {table} ORDER BY 1, 2").fetchall() for table in tables}

# ruff: noqa: F811
import io
import zipfile

from bot.events import Place
from storage.database import Database
from tests.bot.moderation.test_erasure import MARKER, forget, holding, on_disk, play  # noqa: F401
from tests.bot.session.play import Play
from tests.stage import HALL, ListPlatform

OWN_CHAT = Place("test:own", "test:own", private=True)


async def test_only_the_asker_can_confirm(play):
    await play.say("Mira", MARKER)
    await play.say("Tomas", "Mine.")
    question = await play.command("Mira", "/privacy forget")

    assert (await play.press("Tomas", question, "Forget")).refused
    assert {MARKER, "Mine."} <= play.kept()
    assert len(question.buttons[0].action.encode()) <= 64


async def test_a_group_forgets_there_and_a_private_chat_everywhere(play, tmp_path):
    for play.place in (OWN_CHAT, Place("test:far", "test:far"), HALL):
        await play.say("Mira", f"{MARKER} {play.place.channel}")
    await forget(play)
    assert not holding(play, f"{MARKER} test:hall") and holding(play, f"{MARKER} test:far")

    play.place = OWN_CHAT
    await forget(play)
    assert on_disk(tmp_path) == 0
    await play.say("Mira", "Anew.")
    assert play.story() == ["Anew.", "Reply 4."]


async def test_an_export_holds_only_ones_own_and_is_given_only_in_private(tmp_path):
    async with Play(tmp_path, platform=ListPlatform(private_answers=False)) as stage:
        await stage.say("Mira", MARKER, files={"a.txt": b"My notes."})
        await stage.say("Tomas", "Not hers.")
        assert (await stage.command("Mira", "/privacy export")).refused
        stage.place = OWN_CHAT
        archive = zipfile.ZipFile(io.BytesIO((await stage.command("Mira", "/privacy export")).file.data))

    text = archive.read("my-data.json").decode()
    assert MARKER in text and "Not hers" not in text and "Reply" not in text
    assert archive.read("files/1-a.txt") == b"My notes."


async def test_opting_out_and_in(play):
    await play.command("Mira", "/privacy optout")
    await play.say("Mira", MARKER)
    assert not holding(play)
    assert "opted out" in (await play.command("Mira", "/privacy")).text

    await play.command("Mira", "/privacy optin")
    await play.say("Mira", MARKER)
    assert MARKER in play.story()


async def test_data_files_are_private_even_if_they_were_not(tmp_path):
    url, folder = f"sqlite:///{tmp_path}/data/forktale.db", tmp_path / "data"
    first = await Database.open(url)
    await first.empty_log(0)
    for file in folder.iterdir():
        file.chmod(0o666)
    second = await Database.open(url)
    modes = [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())]
    await second.aclose()
    await first.aclose()

    assert modes == [0o700, 0o600, 0o600, 0o600]

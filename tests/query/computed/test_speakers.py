"""Questions and watches about who spoke."""

from dataclasses import replace

from framelore.config.watches import WatchSettings
from framelore.memory.identity.corrections import teach_name
from framelore.memory.identity.speakers import entity_for
from framelore.memory.types.window import Window
from framelore.models.client import Models
from framelore.query.computed import speakers
from framelore.query.tools.catalogue import TOOLS
from framelore.query.types.context import Scope
from framelore.query.watches.understanding import understand
from tests.query.computed.rig import UNKNOWN, check, computing, workers
from tests.query.street import START, said, watched
from tests.query.watches.yard import occurrences, yard

HEARD = watched(0, 120, senses=("hearing",))


def talk(source):
    lines = [
        (10, "Anna Berg", "The budget is far too small."),
        (30, "Ben", "Buy bananas."),
        (60, "Ben", "What budget?"),
    ]
    utterances = [replace(said(start, text)[0], speaker=name, source=source) for start, name, text in lines]
    return [*utterances, *map(entity_for, utterances[:2])]


async def test_subtitles_settle_who_spoke(tmp_path):
    async with computing(tmp_path, HEARD, talk("subtitles")) as ask:
        await check(
            ask,
            ("Who said bananas?", None, "It was Ben"),
            ("Who mentioned the budget first?", None, "It was Anna Berg"),
            ("How many people spoke?", 2, "Anna Berg"),
            ("Who spoke?", None, "Ben"),
            ("Who spoke last?", None, "It was Ben"),
            ("Who talked the most?", None, "It was Anna Berg"),
            ("When did Ben first speak?", None, "0:30"),
            ("How long did Anna speak?", 5.8, "Anna Berg"),
            ("Did Anna mention the budget?", True, "too small"),
            ("Did Anna say bananas?", False, "from Anna Berg"),
            ("Did Anna mention bananas?", UNKNOWN, "0:31"),
            ("How many times did Ben say budget?", 1, "by Ben"),
        )


async def test_voices_give_no_count_and_no_no(tmp_path):
    async with computing(tmp_path, HEARD, talk("speech")) as ask:
        await check(
            ask,
            ("Who said bananas?", None, "goes by the voice"),
            ("Did Anna mention the budget?", True, "goes by the voice"),
            ("How many people spoke?", UNKNOWN, "Ben"),
            ("Who spoke most?", UNKNOWN, "Ben"),
            ("Did Anna say bananas?", UNKNOWN, "0:31"),
            ("How many times did Ben say budget?", UNKNOWN, "0:11"),
            ("Did Anna speak after 0:20?", UNKNOWN, "Anna Berg"),
        )


async def test_the_tools_tell_who_spoke(tmp_path):
    async with yard(tmp_path, HEARD, talk("speech")) as resources:
        scope = Scope(resources, Window(("cam",), START, START + 120, START + 120), await resources.store.extents())
        lines = await TOOLS["transcript"].call(scope, {})
        assert [item.facts["speaker"] for item in lines.items] == ["Anna Berg", "Ben", "Ben"]
        found = await TOOLS["mentions"].call(scope, {"phrases": ["budget"]})
        assert [item.facts["speaker"] for item in found.items] == ["Anna Berg", "Ben"]


async def test_a_watch_waits_for_one_speaker_under_any_later_name(tmp_path):
    async with yard(tmp_path, HEARD, talk("speech")) as resources:
        resources = replace(resources, models=Models(workers()))
        await teach_name(resources.store, "Ben", "Benny")
        watch = WatchSettings(when="Benny says budget")
        says, speaks = (
            await understand(watch, resources),
            await understand(WatchSettings(when="Anna speaks"), resources),
        )
        await teach_name(resources.store, "Ben", "Mr Oy")
        says = await understand(watch, resources, says.binding)
        assert "Mr Oy says “budget”" in says.understood
        assert await occurrences(resources, says, 120) == [(61, 62)]
        assert await occurrences(resources, speaks, 120) == [(10, 16)]


async def test_too_much_talk_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(speakers, "MAX_READ", 2)
    async with computing(tmp_path, HEARD, talk("subtitles")) as ask:
        await check(
            ask,
            ("Who spoke?", UNKNOWN, "too much talk"),
            ("How long did Anna speak?", UNKNOWN, "too much talk"),
            ("Who spoke last?", None, "It was Ben"),
        )

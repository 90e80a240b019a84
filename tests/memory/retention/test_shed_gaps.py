"""Which shed gaps are still backfilled once an entity is forgotten."""

from dataclasses import replace

import pytest

from framelore.config.settings import load_settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Coverage
from framelore.memory.identity.corrections import merge, teach_name
from framelore.memory.identity.gallery import DAY_SECONDS as DAY
from framelore.memory.identity.speakers import keep_speakers
from framelore.memory.retention.deletion import delete_records, plan_deletion
from framelore.memory.retention.request import order_for_entity
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.memory.retention.test_activity import visitor
from tests.memory.stored import said, watched
from tests.memory.story import STREAM, T0

GAPS = {
    "soon": watched(T0 + 100, T0 + 200, "shed", stream=STREAM),
    "a day after that": watched(T0 + DAY + 150, T0 + DAY + 250, "shed", stream=STREAM),
    "days later": watched(T0 + 4 * DAY, T0 + 4 * DAY + 100, "shed", stream=STREAM),
    "sound": watched(T0 + 100, T0 + 200, "shed", "hearing", STREAM),
    "elsewhere": watched(T0 + 100, T0 + 200, "shed", stream="hall"),
}


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        speech = [
            replace(said(T0 + at, "good morning", STREAM), speaker=who) for at, who in ((50, "speaker_a"), (60, "Ben"))
        ]
        await store.put([watched(T0, T0 + 100, stream=STREAM), *visitor("person_a", 10, 40), *speech])
        await store.put(replace(gap, backfill="due") for gap in GAPS.values())
        await keep_speakers(store, speech)
        yield store


async def due_without(store, entity):
    footage = Footage(store.folder / "clips", load_settings().stream, lambda: T0 + 5 * DAY)
    await delete_records(store, await plan_deletion(store, footage, await order_for_entity(store, entity)))
    due = {one.id for one in await store.read(Coverage, Window()) if one.backfill == "due"}
    return {name for name, gap in GAPS.items() if gap.id in due}


async def test_someone_who_was_only_seen_costs_the_pictures_in_which_they_would_be_known_again(store):
    assert await due_without(store, "person_a") == {"days later", "sound", "elsewhere"}


async def test_a_voice_costs_only_sound(store):
    assert await due_without(store, "speaker_a") == GAPS.keys() - {"sound"}


async def test_a_person_with_a_voice_costs_both(store):
    await merge(store, "speaker_a", "person_a")
    assert await due_without(store, "person_a") == {"days later", "elsewhere"}


@pytest.mark.parametrize("name", ["Anna", "Ben"])
async def test_a_name_may_be_said_or_shown_at_any_time(store, name):
    await teach_name(store, "person_a", "Anna")
    assert await due_without(store, name) == {"elsewhere"}

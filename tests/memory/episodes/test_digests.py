from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Coverage
from framelore.memory.episodes.digests import Digests, period_of
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.prompt_context import memory_text
from framelore.memory.store.store import Store
from framelore.memory.types.records import Digest, Episode
from framelore.memory.types.window import Window
from framelore.models.chat import count_tokens
from framelore.query.types.sentences import format_time
from tests.memory.story import BEES, BREAD, LEFT, RIGHT, STREAM, T0, TRAINS, said, talk, visit
from tests.scripted import ScriptedServed, scripted_models

SETTINGS = Settings(timezone="Asia/Kolkata")
"""Its hours begin at half past in UTC."""
SECONDS = 9000


async def as_text(store, window, max_tokens):
    tell = partial(format_time, await store.extents(), SETTINGS.timezone, T0)
    return await memory_text(store, window, max_tokens, tell)


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path / "data", SETTINGS) as store:
        yield store


async def tell(store, records, seconds):
    await store.put([*records, Coverage(id="heard", stream=STREAM, start=T0, end=T0 + seconds, sense="hearing")])
    await Episodes(STREAM, SETTINGS, store, scripted_models(), ScriptedServed()).finish(T0 + seconds)


@pytest.fixture
async def visited(store):
    """A person every five minutes, and once a bear."""
    people = [record for start in range(0, SECONDS, 300) for record in visit("person_a", start, start + 10)]
    await tell(store, [*people, *visit("bear_a", 4000, 4020, {4000: LEFT, 4010: RIGHT})], SECONDS)
    return store


async def digest(store, reply=None, step=600):
    layer = Digests(STREAM, SETTINGS, store, scripted_models(), ScriptedServed(reply))
    for offset in range(0, SECONDS, step):
        await layer.advance(T0 + offset)
    await layer.finish(T0 + SECONDS)
    digests = await store.read(Digest, Window())
    return [d for d in digests if d.period == "hour"], [d for d in digests if d.period == "day"]


@pytest.mark.parametrize("step", [600, SECONDS])
async def test_local_hours_and_days_have_counts_and_lead_with_the_notable(visited, step):
    hours, [day] = await digest(visited, step=step)
    assert [hour.counts["person"] for hour in hours] == [6, 12, 12]
    assert day.counts == {"episodes": 31, "person": 30, "bear": 1}
    assert day.text.startswith("31 episodes. Sightings: person ×30, bear. Most notable: bear_a")
    assert hours[1].episodes[0] == day.episodes[0]


async def test_a_served_model_writes_each_closed_digest_once(visited):
    asked = []
    hours, days = await digest(visited, lambda role, prompt, schema: asked.append(role) or {"digest": "A bear came."})
    assert {(d.text, d.made_by) for d in hours + days} == {("A bear came.", "served")}
    assert asked == ["memory"] * 4


async def test_a_digest_says_where_the_embedded_step_stood_in(visited):
    _, [day] = await digest(visited, lambda *_: None)
    assert day.made_by == "stand-in" and "bear" in day.text


def test_the_day_on_which_clocks_go_back_has_25_hours():
    zone = ZoneInfo("Europe/Berlin")
    start, end = period_of(datetime(2026, 10, 25, 12, tzinfo=zone).timestamp(), "day", zone)
    hours = {period_of(time, "hour", zone) for time in range(int(start), int(end), 600)}
    assert (end - start, len(hours)) == (25 * 3600, 25)


async def test_the_memory_fits_any_limit_and_old_hours_become_digests_first(visited):
    await digest(visited)
    for limit in [1, 2, 5, 24, 25, 60, 150, 300, 500, 900]:
        assert count_tokens(await as_text(visited, Window(), limit)) <= limit
    assert len((await as_text(visited, Window(), 9999)).splitlines()) == 31
    lines = (await as_text(visited, Window(), 500)).splitlines()
    assert ["digest" in line for line in lines] == [True] * 2 + [False] * 12
    assert "bear" in lines[1]


async def test_the_memory_as_of_a_time_within_an_episode_has_its_past_and_none_of_its_future(store):
    await tell(store, [*talk(BEES, 0, 60), *talk(TRAINS, 60, 30), said("Galileo drove the old steam engine.", 90)], 95)
    assert "Galileo" in await as_text(store, Window(), 999)
    assert len(await store.read(Episode, Window(at=T0 + 80))) == 1
    first, second = (await as_text(store, Window(at=T0 + 80), 999)).splitlines()
    assert "honey" in first and "still open" in second and "engine" in second and "Galileo" not in second


async def test_hours_and_days_of_talk_tell_their_chapters_in_order(store):
    await tell(store, [*talk(TRAINS, 0, 60), *talk(BEES, 60, 120), *talk(BREAD, 2000, 60)], SECONDS)
    chapters = await store.read(Episode, Window())
    (first, second), [day] = await digest(store)
    assert first.text.startswith("2 episodes. Talk, in order: ") and second.counts == {"episodes": 1, "chapters": 1}
    told = day.text.partition("in order: ")[2].split(" | ")
    assert told == [f"{chapter.title}. {chapter.text}" for chapter in chapters]


async def test_a_digest_of_much_talk_keeps_to_the_longest_chapters_and_says_so(store):
    await tell(store, [one for n in range(14) for one in talk(BEES if n else BREAD, 100 * n, 60 if n else 4)], SECONDS)
    [hour], _ = await digest(store)
    assert hour.text.endswith("And 2 shorter.") and "dough" not in hour.text.lower()
    assert count_tokens(hour.text) <= 300

"""A day of the month's benchmark, read with indexes and without."""

from dataclasses import replace

import lancedb

from bench.month import days
from bench.month.days import DAY, END, RARE, Day
from framelore.config.settings import Settings
from framelore.ingest.types.observations import Sighting, Utterance
from framelore.memory.graph.graph import load_graph, load_graph_of
from framelore.memory.search.sound_alikes import may_be_part
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import Edge, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances, appearances_of, assign, identify, light_appearances
from framelore.memory.views.transcript import outline, transcript
from tests.memory.stored import said
from tests.scripted import word_vectors

WHOLE = Window(at=END - 60)
NOON = Window(("door", "kitchen"), END - DAY / 2, END - DAY / 4, END - DAY / 3)


async def readings(store, vector):
    return [
        (
            await store.read(Utterance, window),
            await store.latest(Sighting, window, 3),
            [record for record, _ in await store.nearest(Utterance, vector, window, 3)],
            [record for record, _ in await store.match_words(Utterance, "Okonkwo boilers", window, 3)],
        )
        for window in (WHOLE, NOON)
    ]


async def test_indexes_and_shortcuts_give_what_reading_everything_gives(tmp_path, monkeypatch):
    for name, value in {
        "store.compaction.INDEXED_ROWS": 100,
        "store.compaction.COMPACT_EVERY": 1,
        "store.tables.EXACT_ROWS": 100,
        "store.cache.RECENT_RECORDS": 8,
        "views.transcript.READ_WHOLE": 50,
        "store.filters.FILTER_IDS": 50,
    }.items():
        monkeypatch.setattr(f"framelore.memory.{name}", value)
    monkeypatch.setattr(days, "SIGHTINGS", 20)
    monkeypatch.setattr(days, "UTTERANCES", 300)
    records = list(Day(0).records())
    rare = next(record for record in records if record.text == RARE)
    async with Store(tmp_path, Settings()) as store:
        await store.put(records)
        await store.flush()
        plain = await readings(store, rare.vector)
        assert plain[0][2][0] == plain[0][3][0] == rare
        await store.tidy()
        assert len(list(tmp_path.glob("tables/utterance.lance/_indices/*"))) == 5
        assert await readings(store, rare.vector) == plain

        cast = await appearances(store, WHOLE)
        cars = [(one.sighting.id, one.entity.name) for one in cast if one.sighting.label == "car"]
        assert [(one.sighting.id, one.entity.name) for one in await light_appearances(store, WHOLE, ["car"])] == cars
        who = cast[0].entity.id
        own = [one.sighting.id for one in await appearances_of(store, {who}, WHOLE)]
        assert own == [one.sighting.id for one in cast if one.entity.id == who]
        part, graph = await load_graph_of(store, WHOLE, {who}, own), await load_graph(store, WHOLE)
        assert part.edges_of(who) == graph.edges_of(who) != []
        assert len(graph.edges) == len(await store.read(Edge, WHOLE))
        (ends, seconds), told = await outline(store, WHOLE), await transcript(store, WHOLE)
        assert (ends[0], ends[-1], round(seconds)) == (told[0], told[-1], round(sum(u.end - u.start for u in told)))

        # What changes after the indexes were built.
        later = replace(said(END - 100, "Okonkwo again", "kitchen"), vector=rare.vector)
        await store.delete([DeleteFilter(ids=[rare.id])], replacements=[later])
        for _ in range(2):
            [(_, _, nearest, worded), _] = await readings(store, rare.vector)
            assert nearest[0] == worded[0] == later and rare not in nearest + worded
            await store.tidy()


async def test_the_index_of_vectors_is_not_split_as_it_grows(tmp_path, monkeypatch, capfd):
    for name, value in {"INDEXED_ROWS": 32, "COMPACT_EVERY": 1, "COMPACT_INDEXED_EVERY": 1}.items():
        monkeypatch.setattr(f"framelore.memory.store.compaction.{name}", value)
    async with Store(tmp_path, Settings()) as store:
        for times in (range(32), range(32, 300)):
            await store.put(said(10 * time, f"number {time}") for time in times)
            await store.flush()
            await store.tidy()
    table = lancedb.connect(tmp_path / "tables").open_table("utterance")
    parts = table.index_stats("vector_idx").num_indices
    plan = table.search(word_vectors(["number"])[0]).distance_type("cosine").analyze_plan()
    assert f"partitions_ranked={parts}," in plan and "WARN" not in capfd.readouterr().err


def test_a_long_transcript_is_sought_for_a_name_as_it_may_have_been_heard():
    assert [may_be_part(term, "Okonkwo") for term in ("okonkwo", "okonko", "okon", "o", "kitchen")] == [1, 1, 1, 0, 0]


async def test_many_sightings_are_identified_as_a_few_are(tmp_path, monkeypatch):
    monkeypatch.setattr(days, "SIGHTINGS", 20)
    monkeypatch.setattr(days, "UTTERANCES", 10)
    records = list(Day(0).records())
    sightings = [one for one in records if isinstance(one, Sighting)]
    renamed, too_late, corrected, wrong = sightings[:4]
    other = [one for one in records if isinstance(one, Entity)][-1].id
    async with Store(tmp_path, Settings()) as store:
        await store.put([*records, assign(renamed, other, END - 100), assign(too_late, other, END)])
        await store.flush()
        await store.put([assign(corrected, other, None), assign(corrected, None, END - 100), assign(wrong, None, None)])
        few = await identify(store, sightings, WHOLE.at)
        assert [one.entity.id == other for one in few[:3]] == [True, False, True] and few[3].sighting != wrong
        monkeypatch.setattr("framelore.memory.views.appearances.NAMED_SIGHTINGS", 1)
        assert await identify(store, sightings, WHOLE.at) == few

import asyncio
import random
from dataclasses import dataclass, make_dataclass, replace
from math import inf
from typing import NamedTuple

import lancedb
import numpy as np
import pytest

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.ingest.types.observations import PathPoint, Picture, Record, Retraction, Sighting, Utterance
from framelore.memory.store.compaction import COMPACT_EVERY
from framelore.memory.store.store import Store
from framelore.memory.store.tables import Tables
from framelore.memory.types.records import Caption, Episode, Link
from framelore.memory.types.window import Extent, Window
from framelore.models.skills import Box
from tests.memory.stored import key_frame, said, watched
from tests.scripted import word_vectors

NOW = 1_800_000_000


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


@pytest.fixture
def short_memory(monkeypatch):
    """So that a few records are enough to need the tables."""
    monkeypatch.setattr("framelore.memory.store.cache.RECENT_RECORDS", 8)


def retraction(record):
    return Retraction(id=record.id, stream=record.stream, start=record.start, end=record.end)


def outside(folder, table):
    return lancedb.connect(folder / "tables").open_table(table).to_arrow().to_pylist()


async def test_records_come_back_whole_after_a_restart(tmp_path):
    common = {"stream": "door", "start": NOW + 0.123456, "end": NOW + 9.5}
    path = (PathPoint(NOW, Box(0.1, 0.2, 0.3, 0.4)),)
    records = [
        said(NOW, "l'été 東京"),
        *key_frame(NOW, "first"),
        Sighting(id="s", **common, label="car", score=0.9, path=path, attributes={"colour": "red"}, present=True),
        Episode(id="e", **common, known_at=NOW + 9.5, title="A car", links=(Link("follows", "d"),), sources=("s",)),
    ]
    async with Store(tmp_path, Settings()) as store:
        await store.put(records)
    async with Store(tmp_path, Settings()) as store:
        for record in records:
            [stored] = await store.get(type(record), ["absent", record.id])
            assert stored == record
            assert np.array_equal(stored.vector, record.vector)
        assert store.size() > 0


async def test_a_revision_replaces_its_record_also_within_one_batch(store, tmp_path):
    await store.put([replace(said(0, "one"), vector=None)])
    await store.flush()
    [first] = outside(tmp_path, "utterance")
    await store.put([said(0, "one two")])
    await store.put([said(0, "one two three"), said(0, "one two three four")])
    await store.flush()
    [row] = outside(tmp_path, "utterance")
    assert (row["text"], row["words"][3]["text"], len(row["vector"])) == ("one two three four", " four", 64)
    assert row["revision"] > first["revision"]


async def test_a_retraction_removes_a_record_wherever_it_lies(tmp_path):
    old, new, odd, kept = said(0, "old"), said(1, "new"), replace(said(2, "odd"), id="any id"), said(3, "kept")
    async with Store(tmp_path, Settings()) as store:
        await store.put([old, odd, kept])
    async with Store(tmp_path, Settings()) as store:
        await store.put([new, retraction(new), retraction(old), retraction(odd), retraction(kept), kept])
        assert await store.read(Utterance, Window()) == [kept]
    assert [row["text"] for row in outside(tmp_path, "utterance")] == ["kept"]


@pytest.mark.parametrize("seed", range(2))
async def test_reads_match_a_plain_list_wherever_the_records_lie(tmp_path, short_memory, seed):
    chance, truth = random.Random(seed), {}
    vocabulary = ["red", "van", "dog", "gate", "parcel", "rain"]

    def any_record():
        start, stream, text = chance.randrange(60), chance.choice("ab"), " ".join(chance.choices(vocabulary, k=5))
        record = said(start, text, stream, pace=chance.choice([0.2, 2]))
        noise = np.float32([chance.gauss(0, 0.05) for _ in record.vector])
        record = replace(record, vector=(record.vector + noise) / np.linalg.norm(record.vector + noise))
        if chance.random() < 0.5:
            return record
        fields = {name: getattr(record, name) for name in ("stream", "start", "end", "text", "vector")}
        return Caption(id=f"caption.{stream}.{start}", **fields, known_at=start + chance.randrange(20), reason="scene")

    async def check(store, fresh):
        since, length = chance.choice([-inf, chance.uniform(0, 70)]), chance.choice([inf, chance.uniform(0, 30)])
        until = length if length == inf else max(since, 0) + length
        window = Window(chance.choice([(), ("a",)]), since, until, chance.choice([inf, chance.uniform(0, 70)]))
        kind, limit = chance.choice([Utterance, Caption]), chance.randrange(1, 6)
        known = [record.as_of(window.at) for record in truth.values() if isinstance(record, kind)]
        inside = [
            r for r in known if r and r.end >= since and r.start <= until and r.stream in (window.streams or "ab")
        ]
        inside.sort(key=lambda record: (record.start, record.id))
        assert await store.read(kind, window) == inside
        assert await store.latest(kind, window, limit) == inside[-limit:]
        ids = [any_record().id for _ in range(6)]
        assert await store.get(kind, ids) == [truth[key] for key in ids if isinstance(truth.get(key), kind)]
        vector = word_vectors(["red van"])[0]
        closest = sorted((r for r in inside if r.vector is not None), key=lambda r: -(r.vector @ vector))
        assert [record for record, _ in await store.nearest(kind, vector, window, limit)] == closest[:limit]
        matches = await store.match_words(kind, "dogs gate", window, 1000)
        assert {record.id for record, _ in matches} == {r.id for r in inside if {"dog", "gate"} & set(r.text.split())}
        assert matches == await fresh.match_words(kind, "dogs gate", window, 1000)

    async with Store(tmp_path / "fresh", Settings()) as fresh:
        for _ in range(2):
            async with Store(tmp_path / "data", Settings()) as store:
                for _ in range(10):
                    batch = [any_record() for _ in range(10)] + [retraction(any_record()) for _ in range(2)]
                    truth |= {record.id: record for record in batch}
                    await store.put(batch)
                    await fresh.put(batch)
                    if chance.random() < 0.4:
                        await store.flush()
                    await check(store, fresh)


async def test_the_present_is_read_without_the_tables_however_long_the_past(tmp_path, short_memory, monkeypatch):
    async with Store(tmp_path, Settings()) as store:
        await store.put([watched(NOW, NOW + 500), *(said(NOW + second, "word") for second in range(500))])
    async with Store(tmp_path, Settings()) as store:
        await store.latest(Utterance, Window(), 1)
        await store.extents()
        monkeypatch.delattr(Tables, "scan")
        for second in range(500, 520):
            record = said(NOW + second, "word")
            assert await store.get(Utterance, [record.id]) == []
            await store.put([record, watched(NOW, record.end)])
            assert await store.read(Utterance, Window(("door",), since=record.start)) == [record]
            assert await store.latest(Utterance, Window(("door",)), 1) == [record]
            assert (await store.extents())["door"].end == record.end


async def test_quotes_in_a_filter_stay_text(tmp_path, short_memory):
    names = ["x' OR '1'='1", 'x"; --', "x\\", "%", "x\x00y"]
    async with Store(tmp_path, Settings()) as store:
        await store.put(Picture(id=name, stream=name, start=0, end=0, jpeg=b"") for name in names)
        await store.flush()
        for name in names:
            assert [picture.id for picture in await store.get(Picture, [name])] == [name]
            assert [picture.id for picture in await store.read(Picture, Window((name,)))] == [name]
            await store.put([Retraction(id=name, stream=name, start=0, end=0)])
            await store.flush()
            assert len(outside(tmp_path, "picture")) == len(names) - 1 - names.index(name)


async def test_batches_reach_an_outside_reader_while_the_store_is_open(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.memory.store.writer.BATCH_SECONDS", 0.02)
    async with Store(tmp_path, Settings()) as store:
        await store.put([said(0, "hello")])
        while not list(tmp_path.glob("tables/utterance.lance/_versions/*.manifest")):
            await asyncio.sleep(0.02)
        assert [row["text"] for row in outside(tmp_path, "utterance")] == ["hello"]


async def test_the_journal_is_bounded_by_making_a_writer_wait(store, tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.memory.store.writer.MAX_BACKLOG_BYTES", 100_000)
    for number in range(5):
        await store.put([Picture(id=f"picture.{number}", stream="door", start=0, end=0, jpeg=bytes(60_000))])
    assert len(outside(tmp_path, "picture")) >= 3


async def test_the_number_of_files_stays_level(store, tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.memory.store.compaction.READER_GRACE", 0)
    counts = []
    for second in range(4 * COMPACT_EVERY):
        await store.put([said(second, "new"), said(max(second - 1, 0), "revised")])
        await store.flush()
        await store.tidy()
        counts.append(len(list(tmp_path.rglob("*"))))
    assert max(counts[-COMPACT_EVERY:]) <= 1.25 * max(counts[: 2 * COMPACT_EVERY])
    assert len(outside(tmp_path, "utterance")) == 4 * COMPACT_EVERY


async def test_fields_can_be_added_to_a_kind_and_to_its_parts(tmp_path):
    class OldPart(NamedTuple):
        name: str

    @dataclass(frozen=True)
    class NewPart:
        name: str
        weight: float = 1.0

    old = make_dataclass("Note", [("parts", tuple[OldPart, ...])], bases=(Record,), frozen=True, kw_only=True)
    fields = [("parts", tuple[NewPart, ...]), ("mood", str, "calm")]
    new = make_dataclass("Note", fields, bases=(Record,), frozen=True, kw_only=True)
    common = {"stream": "door", "start": 0, "end": 1}
    later = new(id="b", **common, parts=(NewPart("y", 2),), mood="cross")
    for record in (old(id="a", **common, parts=(OldPart("x"),)), later):
        async with Store(tmp_path, Settings()) as store:
            await store.put([record])
    async with Store(tmp_path, Settings()) as store:
        assert await store.read(new, Window()) == [new(id="a", **common, parts=(NewPart("x"),)), later]
    async with Store(tmp_path, Settings()) as store:
        assert [note.parts for note in await store.read(old, Window())] == [(OldPart("x"),), (OldPart("y"),)]


async def test_a_broken_vector_costs_only_itself(store):
    await store.put([replace(said(0, "kept"), vector=np.full(64, np.nan, np.float32))])
    await store.flush()
    [stored] = await store.read(Utterance, Window())
    assert (stored.text, stored.vector) == ("kept", None)


async def test_a_vector_of_another_width_is_refused_with_its_batch(store):
    await store.put([said(0, "first")])
    with pytest.raises(FrameloreError, match="64 dimensions, and a new one has 3"):
        await store.put([watched(0, 9), replace(said(1, "second"), vector=np.ones(3, np.float32))])
    await store.flush()
    assert len(await store.read(Utterance, Window())) == 1
    assert await store.extents() == {}


async def test_a_frozen_store_takes_nothing(store):
    store.frozen = True
    await store.put([said(0, "hello")])
    assert await store.read(Utterance, Window()) == []
    assert store.made_with == []


async def test_extents_follow_what_was_delivered(store):
    await store.put([watched(0, 5, "offline", live=True), watched(5, 20), watched(6, 30, sense="hearing", live=True)])
    assert await store.extents() == {"door": Extent(5, 30, True)}
    await store.put([watched(-50, -40), watched(30, 99, "offline"), watched(1, 2, stream="yard")])
    assert await store.extents() == {"door": Extent(-50, 30, True), "yard": Extent(1, 2, False)}
    await store.put([watched(6, 8, sense="hearing", live=True)])
    assert (await store.extents())["door"].end == 20
    await store.put([retraction(watched(1, 2, stream="yard"))])
    assert list(await store.extents()) == ["door"]


async def test_a_rare_word_and_a_short_text_count_for_more(store):
    texts = [
        "the van left",
        "the parcel came",
        "the parcel was put down beside the old green gate",
        "the rain",
        "nothing",
    ]
    await store.put(said(10 * n, text) for n, text in enumerate(texts))
    found = await store.match_words(Utterance, "The PARCELS?", Window(), 10)
    assert [record.text for record, _ in found] == [texts[1], texts[2], texts[3], texts[0]]

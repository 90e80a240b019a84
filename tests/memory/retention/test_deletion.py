"""From a request to what is deleted, with no daemon: three days of a camera, and a segment for each."""

from datetime import UTC, datetime

import pytest

from framelore.config.errors import InputError
from framelore.config.retention import DAY_SECONDS as DAY
from framelore.config.settings import load_settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Utterance
from framelore.memory.retention.deletion import delete_clips, delete_records, plan_deletion
from framelore.memory.retention.request import ForgetScope, order_for
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import gaps
from tests.memory.retention.test_policy import NOW, day_of

SEGMENT_BYTES = 188


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        await store.put(record for ago in (3, 2, 1) for record in day_of(ago))
        (clips := tmp_path / "clips" / "door").mkdir(parents=True)
        for start in range(int(NOW - 3 * DAY) + 10, int(NOW), int(DAY)):
            (clips / f"{start}000-{start + 10}000.ts").write_bytes(bytes(SEGMENT_BYTES))
        yield store


def footage_of(store, now=NOW):
    return Footage(store.folder / "clips", load_settings().stream, lambda: now)


async def order(store, sources=(), **scope):
    return await order_for(load_settings(), store, footage_of(store), ForgetScope(**scope), sources, NOW)


async def held(store):
    return [one.text for one in await store.read(Utterance, Window())], len(list(store.folder.glob("clips/*/*.ts")))


async def test_a_plan_changes_nothing_and_its_execution_deletes_what_it_counts(store):
    since, until = (datetime.fromtimestamp(NOW - 2 * DAY + second, UTC) for second in (5, 60))
    footage = footage_of(store)
    plan = await plan_deletion(store, footage, await order(store, since=since, until=until))
    assert plan.counts() == dict.fromkeys(("caption", "keyframe", "picture", "utterance"), 1)
    assert plan.clip_bytes == SEGMENT_BYTES and await held(store) == (["day 3", "day 2", "day 1"], 3)

    await delete_records(store, plan)
    delete_clips(footage, plan.order)

    assert await held(store) == (["day 3", "day 1"], 2)
    assert {(gap.gap, gap.end - gap.start) for gap in await gaps(store, Window())} == {("forgotten", 55)}


async def test_a_stream_goes_altogether_only_if_it_has_no_source(store):
    assert (await order(store, sources=["door"], streams=["door"])).streams == []
    footage = footage_of(store)
    plan = await plan_deletion(store, footage, await order(store, streams=["door"]))
    await delete_records(store, plan)
    delete_clips(footage, plan.order)
    assert await held(store) == ([], 0) and await store.extents() == {}


@pytest.mark.parametrize(
    ("scope", "cause"),
    [
        ({}, "Say what to forget"),
        ({"streams": ["door"], "entity": "dog_a"}, "Say what to forget"),
        ({"streams": ["barn"]}, "no stream named 'barn'"),
        ({"since": 5}, "seconds from the start of one recording"),
    ],
)
async def test_a_request_that_names_nothing_is_refused_with_the_cause(store, scope, cause):
    with pytest.raises(InputError, match=cause):
        await order(store, **scope)

"""`sweep` with a scripted model."""

import pytest

from framelore.ingest.types.observations import Coverage
from framelore.memory.retention.expiry import expire_frames
from framelore.memory.types.records import Scene
from framelore.query.methods.sweep import sweep
from tests.ingest.films import START
from tests.query.methods.served import asking_of, prompts, verdict
from tests.query.studio import STREAM, offsets, open_studio


@pytest.fixture
async def studio(tmp_path):
    async with open_studio(tmp_path, None) as opened:
        yield opened


SMALL = {"context_tokens": 4096, "images": 4}


def marking(times):
    def reply(shown):
        ids = [number for time, number in shown.frames.items() if time in times]
        return {"scenes": [{"id": number, "seen": "A kite goes up. " * 6, "confidence": 1} for number in ids]}

    return reply


def span_each(shown):
    return {
        "spans": [{"first": one["id"], "last": one["id"], "question": f"At {one['start']}?"} for one in shown.items]
    }


def once(shown):
    first = min(shown.frames.values(), default=1)
    return {"seen": f"Found {shown.heading['span_question']} " * 12, "occurrences": [{"first": first, "last": first}]}


async def ask(studio, operation, marked=(), limits=None, options=None, **replies):
    usual = {"Decision": {"operation": operation}, "Marks": marking(marked), "Spans": span_each, "Probe": once}
    return await sweep(await asking_of(studio, "How often does a kite go up?", limits, options, **(usual | replies)))


@pytest.mark.parametrize("limits", [None, SMALL])
async def test_a_long_sweep_sees_every_scene_decides_once_and_adds_in_code(studio, limits):
    await studio.show(*[("sky", 5)] * 140)
    times = list(range(0, 700, 10))
    result = await ask(studio, "sum", times, limits)
    assert (result.value, offsets(result)) == (70, times) and result.text.startswith("I counted 70")
    maps = prompts(studio, "Marks")
    assert sorted(time for shown in maps for time in shown.frames) == list(range(0, 700, 5))
    assert (max(len(shown.frames) for shown in maps) == 32) != bool(limits)
    assert (len(prompts(studio, "Spans")) > 1) == bool(limits) and len(prompts(studio, "Decision")) == 1
    assert len({shown.heading["span_question"] for shown in prompts(studio, "Probe")}) == 70
    assert not any("left_out" in shown.text for shown in studio.shown)


async def test_spans_that_overlap_or_that_a_seam_cuts_are_one(studio):
    await studio.show(*[("sky", 5)] * 70)

    def whole_twice(shown):
        return {"spans": [{"first": shown.items[0]["id"], "last": shown.items[-1]["id"], "question": "Up?"}] * 2}

    result = await ask(studio, "sum", range(350), {"context_tokens": 4096}, Spans=whole_twice)
    assert len(prompts(studio, "Spans")) > 1 and result.value == 1


async def test_a_probe_takes_at_most_32_frames_and_a_frame_lasts_until_the_next(studio):
    await studio.show(*[("sky", 0.5)] * 80)
    for start in (0, 10):
        await studio.put(Scene, start, 40 if start else 10, key_frames=(), known_at=START)

    def four_seconds(shown):
        run = {"first": shown.frames[2], "last": shown.frames[5.5]} if 2 in shown.frames else None
        return {"seen": "", "occurrences": [run] if run else []}

    result = await ask(studio, "sum_seconds", (0, 10), Probe=four_seconds)
    assert sorted(len(shown.frames) for shown in prompts(studio, "Probe")) == [20, 32]
    assert (result.value, offsets(result)) == (4, [2])


async def test_a_summary_of_sound_alone_merges_every_finding_part_by_part(studio):
    sentences = [f"Topic {number} is {'extraordinarily ' * 20}long." for number in range(60)]
    await studio.say(*sentences)

    def mark_all(shown):
        return {"scenes": [{"id": one["id"], "seen": "Talk.", "confidence": 3} for one in shown.items]}

    def merge(shown):
        return verdict(shown.items[0]["id"], answer="All of it." if not shown.heading.get("only_a_part") else "A part.")

    result = await ask(studio, "merge", limits=SMALL, Marks=mark_all, Verdict=merge)
    for step in ("Marks", "Probe"):
        assert all(sum(text in shown.text for shown in prompts(studio, step)) == 1 for text in sentences)
    *parts, last = prompts(studio, "Verdict")
    assert sum(len(shown.items) for shown in parts) == len(prompts(studio, "Probe")) > 50
    assert len(last.items) == len(parts) > 1
    assert result.text == "All of it." and result.citations[0].text == sentences[0]


@pytest.mark.parametrize(("gap", "known"), [(0, True), (5, True), (20, False)])
async def test_none_is_unknown_where_over_a_tenth_was_not_watched(studio, gap, known):
    await studio.show(*[("sky", 10)] * 10)
    await studio.put(Coverage, 50, 50 + gap, sense="sight", gap="offline")
    none, one = await ask(studio, "sum"), await ask(studio, "sum", [10])
    assert (none.known, none.value) == (known, 0 if known else None)
    assert one.value == 1 and ("may have missed" in one.text) == bool(gap)


async def test_none_is_unknown_where_the_frames_are_gone_or_the_sense_is_missing(studio):
    await studio.show(*[("sky", 10)] * 10)
    assert not (await ask(studio, "sum", Decision={"operation": "sum", "senses": ["hearing"]})).known
    assert not (await ask(studio, "sum", limits={"images": 0})).known
    await expire_frames(studio.store, STREAM, START, START + 50)
    result = await ask(studio, "sum")
    assert not result.known and result.expired


@pytest.mark.parametrize(
    "bad",
    [None, {"seen": "", "occurrences": [], "unsure": True}, {"seen": "", "occurrences": [{"first": 9, "last": 9}]}],
)
async def test_a_span_that_was_not_settled_is_owned_up_to(studio, bad):
    await studio.show(*[("sky", 10)] * 10)
    result = await ask(studio, "sum", (10, 30), Probe=lambda shown: once(shown) if 10 in shown.frames else bad)
    assert result.value == 1 and "may have missed" in result.text
    result = await ask(studio, "sum", (30,), Probe=bad)
    assert result is None if bad is None else not result.known


async def test_the_model_picks_the_option_and_code_keeps_the_sum(studio):
    await studio.show(*[("sky", 10)] * 10)
    result = await ask(studio, "sum", (10, 30), options=["One", "Two"], Verdict=verdict(1, value=7, choice=1))
    assert (result.value, result.choice) == (2, 1)


@pytest.mark.parametrize("step", ["Decision", "Marks", "Spans", "Verdict"])
async def test_no_reply_is_no_result(studio, step):
    await studio.show(("sky", 10))
    assert await ask(studio, "select", [0], **{step: None}) is None

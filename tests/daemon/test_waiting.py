"""What a live stream has not yet analysed is not watched. The models are scripted, and the test moves the clock."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from framelore.config.settings import load_settings
from framelore.daemon.service import open_service
from framelore.daemon.streams import freshness
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.runner import StreamRunner
from framelore.ingest import hearing
from framelore.ingest.speech import transcriber
from framelore.ingest.types.media import Cue, Frame, Sound
from framelore.ingest.types.observations import Coverage, Recording
from framelore.memory.types.window import Window
from framelore.models.client import Priority
from framelore.models.skills import SAMPLE_RATE, Reply
from framelore.query.types.messages import Question
from tests.daemon.page.rig import GRAMMAR, parse
from tests.daemon.running import PATIENCE, eventually
from tests.ingest.stage import LABELS, Actor, Stage, axis

EPOCH = 1_800_000_000.0
CAR, DOG = "Did a car appear?", "Did a dog appear?"


class Loudness:
    """Takes any sound for a voice."""

    def chances(self, steps):
        return (np.abs(steps).max(axis=1, initial=0) > 0.1).astype(np.float32)

    def reset(self):
        pass


class Road:
    """One camera, which a car passes from 6 to 10 s. Its calls to the models in `held` wait."""

    def __init__(self):
        self.now, self.held, self.times = EPOCH, set(), {}
        self.stage = Stage(
            Actor("car", [(6, 0), (10, 1)]),
            looks_like="car",
            parse=lambda texts: [parse(text) for text in texts],
            embed_phrases=lambda texts: np.stack([axis(next((x for x in LABELS if x in t), "chair")) for t in texts]),
            transcribe=lambda *_: [],
            chance_of_yes=lambda *_: 0.01,
            describe=lambda *_: "No.",
            reason=lambda *_: Reply("", 0.0),
        )

    async def run(self, call):
        while call.skill in self.held and call.priority != Priority.QUESTION:
            await asyncio.sleep(0.001)
        if call.method == "detect":
            self.stage.time = self.times[call.arguments[0].tobytes()]
        return await self.stage.models.workers.run(call)

    async def play(self, seconds, voice=None):
        for _ in range(seconds * 2):
            self.now += 0.5
            image = self.stage.frame(self.now - EPOCH).image
            self.times[image.tobytes()] = self.now - EPOCH
            self.runner.put(Frame(self.now, image))
            if voice is not None:
                tone = np.sin(np.arange(SAMPLE_RATE // 2, dtype=np.float32) / 9) * 0.3 * voice
                self.runner.put(Sound(self.now - 0.5, tone))
            self.now += 1e-4
            await (asyncio.sleep(0) if self.held else self.catch_up())

    async def catch_up(self):
        self.held.clear()
        async with asyncio.timeout(PATIENCE):
            while any(self.runner.lags().get(stage) for stage in ("sight", "hearing")) or any(
                one.stage == "key_frames" for one in self.runner.waiting(True)
            ):
                await asyncio.sleep(0.001)

    async def ask(self, text, **fields):
        """The short waits for the last seconds run out only where a model is held, or a test has set them to 0."""
        with pytest.MonkeyPatch.context() as patch:
            for name in () if self.held else ("SIGHT_SECONDS", "WORDS_SECONDS"):
                patch.setattr(freshness, name, getattr(freshness, name) and PATIENCE)
            return await self.service.questions.ask(Question(question=text, **fields))


@asynccontextmanager
async def road(data, *stages):
    async def ignore(*_):
        pass

    rig, stopping = Road(), asyncio.Event()
    flags = {"models": {"cache": data}, "timezone": "UTC", "answers": {"deadline_seconds": PATIENCE}}
    settings = load_settings(data=data / "data", defaults={"stages": stages}, **flags)
    async with open_service(settings, rig, lambda: rig.now) as rig.service:
        service = rig.service
        load = LoadShedder(service.metrics, service.clock)
        rig.runner = runner = StreamRunner(
            "road", service.resources, load, service.metrics, service.clock, ignore, ignore
        )
        service.live["road"] = SimpleNamespace(
            state="live",
            now=lambda: runner.now(True),
            lags=runner.lags,
            waiting=lambda: runner.waiting(True),
            catch_up=lambda sense: runner.catch_up(sense, True),
        )
        running = asyncio.create_task(runner.run(stopping.wait(), stopping))
        try:
            yield rig
        finally:
            rig.held.clear()
            stopping.set()
            await running


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(hearing, "IN_TRANSIT_SECONDS", 0)
    monkeypatch.setattr(freshness, "FRAMES_SECONDS", 0)


@pytest.fixture(autouse=True)
def counting_words(monkeypatch):
    monkeypatch.setitem(GRAMMAR, "how", ("SCONJ", "WRB", "advmod"))
    monkeypatch.setitem(GRAMMAR, "many", ("ADJ", "JJ", "amod"))
    monkeypatch.setitem(GRAMMAR, "two", ("NUM", "CD", "nummod"))


def waits(answer):
    """The sense and the seconds of each gap, all of which must be of what waits."""
    assert {gap.reason for gap in answer.gaps} <= {"waiting"}
    return [(gap.sense, round((gap.end - gap.start).total_seconds())) for gap in answer.gaps]


async def test_a_car_whose_frames_wait_is_not_yet_looked_at_and_then_a_yes(tmp_path):
    async with road(tmp_path, "sightings") as rig:
        await rig.play(5)
        plain = await rig.ask(CAR)
        assert (plain.value, plain.gaps) == (False, []) and "yet" not in plain.answer

        rig.held.add("detector")
        await rig.play(25)
        for question in (CAR, "How many cars did appear?", "When did a car appear?", "Is there a car now?"):
            answer = await rig.ask(question)
            assert (answer.status, answer.value) == ("unknown", None), answer.answer
            assert answer.answer.startswith("I have not yet looked at the last 2"), answer.answer
            [(sense, seconds)] = waits(answer)
            assert sense == "sight" and 23 <= seconds <= 25
        assert (await rig.ask(CAR)).answer.endswith("Up to then, no car was seen.")

        await rig.catch_up()
        caught_up = await rig.ask(CAR)
        assert (caught_up.value, caught_up.gaps) == (True, [])


async def test_a_stream_of_which_nothing_is_stored_yet_is_not_yet_looked_at(tmp_path):
    async with road(tmp_path, "sightings") as rig:
        other = Coverage(id="other", stream="yard", start=EPOCH - 3600, end=EPOCH + 12, sense="sight", live=True)
        rig.held.add("detector")
        await rig.play(12)
        alone = await rig.ask(CAR)
        assert alone.answer == "I have not yet looked at the last 12 seconds, from 08:00 on."
        await rig.service.resources.store.put([other])
        both = await rig.ask(CAR)
        assert both.status == "unknown" and "12 seconds on road" in both.answer and waits(both) == [("sight", 12)]
        assert (await rig.ask(CAR, streams=["yard"])).value is False


async def test_what_the_waiting_frames_cannot_overturn_stands_and_says_how_far_it_reaches(tmp_path):
    async with road(tmp_path, "sightings") as rig:
        await rig.play(14)
        rig.held.add("detector")
        # A still view needs no detector.
        rig.stage.actors += (Actor("person", [(14, 0), (34, 1)]),)
        await rig.play(20)
        for question, value in ((CAR, True), ("How many cars did appear?", 1)):
            answer = await rig.ask(question)
            assert answer.value == value and "not yet looked at the last" in answer.answer and waits(answer), (
                answer.answer
            )
        earlier = await rig.ask(DOG, until="2027-01-15T08:00:12Z")
        assert (earlier.value, earlier.gaps) == (False, [])
        for question in (DOG, "Did no dog appear?", "Did fewer than two cars appear?"):
            assert (answer := await rig.ask(question)).status == "unknown", answer.answer


async def test_a_car_that_was_found_once_and_waits_for_its_second_look_is_no_no(tmp_path):
    async with road(tmp_path, "sightings") as rig:
        # The last of these frames is the first with the car.
        await rig.play(6)
        rig.held.add("detector")
        await rig.play(2)
        answer = await rig.ask(CAR)
        assert answer.status == "unknown" and waits(answer) == [("sight", 2)], answer.answer


async def test_a_brief_lag_is_waited_out(tmp_path, monkeypatch):
    monkeypatch.setattr(freshness, "FRAMES_SECONDS", PATIENCE)
    async with road(tmp_path, "sightings") as rig:
        await rig.play(5)
        await rig.ask(CAR)
        rig.held.add("detector")
        await rig.play(4)
        asking = asyncio.create_task(rig.ask(CAR))
        assert not (await asyncio.wait([asking], timeout=0.5))[0]
        await rig.catch_up()
        assert (await asking).value is True


async def test_key_frames_that_wait_withhold_what_rests_on_them_and_nothing_that_is_tracked(tmp_path):
    async with road(tmp_path, "sightings", "key_frames", "screen_text") as rig:
        await rig.play(2)
        rig.held.add("screen_text")
        rig.stage.setting = lambda time: np.random.default_rng(0).integers(0, 255, (144, 256, 3), np.uint8)
        for _ in range(20):
            await rig.play(1)
            while rig.runner.lags()["sight"]:
                await asyncio.sleep(0.001)
        tracked = await rig.ask(DOG)
        assert (tracked.value, tracked.gaps) == (False, [])
        for method in ("recall", "explore", "sweep"):
            answer = await rig.ask("Did a balloon appear?", method=method)
            assert answer.status == "unknown" and answer.answer.startswith("I have not yet looked at"), answer.answer
            [gap] = [gap for gap in answer.gaps if gap.reason == "waiting" and gap.sense == "sight"]
            assert (gap.end - gap.start).total_seconds() > 10


async def test_frames_that_are_recorded_and_not_yet_decoded_wait_too(tmp_path, monkeypatch):
    async with road(tmp_path, "sightings") as rig:
        rig.runner.expect(frozenset({"sight"}), EPOCH)
        await rig.play(5)
        monkeypatch.setattr(type(rig.service.resources.footage.segment_index("road")), "end", EPOCH + 13)
        rig.now = EPOCH + 13
        rig.runner.put(Frame(EPOCH + 5.5, rig.stage.frame(5).image))
        [(sense, seconds)] = waits(await rig.ask(CAR))
        assert sense == "sight" and 7 <= seconds <= 8


async def test_words_that_wait_are_not_yet_listened_to(tmp_path, monkeypatch):
    monkeypatch.setattr(transcriber, "Silero", Loudness)
    async with road(tmp_path, "speech", "sightings") as rig:
        await rig.play(4, voice=False)
        await rig.play(4, voice=True)
        question = 'Did anyone say "banana"?'
        plain = await rig.ask(question)
        assert (plain.value, plain.gaps) == (False, [])

        monkeypatch.setattr(freshness, "WORDS_SECONDS", 0)
        await rig.play(6, voice=True)
        unfinished = await rig.ask(question)
        assert unfinished.answer.startswith("I have not yet listened to the last 6 seconds")

        rig.held.add("speech")
        await rig.play(20, voice=False)
        queued = await rig.ask(question)
        assert queued.status == "unknown" and waits(queued) == [("hearing", 26)]


async def test_a_live_film_with_no_sound_has_its_subtitles_and_no_no(tmp_path):
    async with road(tmp_path, "speech") as rig:
        rig.runner.expect(frozenset({"sight"}), EPOCH)
        rig.runner.put(Cue(EPOCH, EPOCH + 4, "To the hospital"))
        await rig.play(5)
        await eventually(lambda: rig.service.resources.store.read(Coverage, Window()))
        found, missing = [await rig.ask(f'Did anyone say "{word}"?') for word in ("hospital", "cabbage")]
        assert (found.value, missing.status) == (True, "unknown")
        assert "subtitles_only" in {gap.reason for gap in missing.gaps}


async def test_the_rest_of_a_file_that_is_half_replayed_is_not_yet_looked_at(tmp_path):
    async with road(tmp_path, "sightings") as rig:
        span = {"stream": "tape", "start": EPOCH - 100}
        file = Recording(id="file", end=EPOCH - 10, path="tape.mp4", fingerprint="", **span)
        await rig.service.resources.store.put([file, Coverage(id="seen", end=EPOCH - 70, sense="sight", **span)])
        answer = await rig.ask(CAR)
        assert answer.answer == "I have not yet looked at the last minute, from 0:30 on. Up to then, no car was seen."
        assert waits(answer) == [("sight", 60)]
        assert (await rig.ask(CAR, at=30)).value is False

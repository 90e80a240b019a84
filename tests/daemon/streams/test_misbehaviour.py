"""Cameras that misbehave, side by side, and beside one that doesn't: through one daemon, with scripted models."""

import asyncio
import random
import re
import time
from contextlib import ExitStack, aclosing
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from framelore.config.settings import load_settings
from framelore.daemon.service import open_service
from framelore.daemon.streams import stream as live
from framelore.ingest.capture import freeze
from framelore.ingest.capture.live import play_live
from framelore.ingest.types.media import Connected, Faded, Frame, Lost, Sound
from framelore.ingest.types.observations import Coverage
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import flatten
from tests.daemon.running import PATIENCE, eventually, serving
from tests.ingest.films import Clip, number, of_kind
from tests.ingest.sources.rtsp_camera import Picture, ScriptedCamera, Tone, frames_of
from tests.ingest.stage import Stage

pytestmark = pytest.mark.real

PASSWORD = "s3cret@#/?%: ü"
AT_ONCE = 9
"""Cases, at most. One begins only while the daemon keeps up, so a slower machine runs fewer and takes longer."""
DAMAGED = ("picture_that_cannot_be_decoded", "damaged_and_lost_packets")
SMALLER, H265 = Picture(size=(96, 64)), Picture("H265")


class Case:
    """A camera, and what the daemon gets from it."""

    def __init__(self, script, camera):
        self.script, self.camera = script, camera
        self.items, self.read = [], 0
        self.failure, self.lead = None, 0
        self.newest = 0

    async def until(self, kind, check=lambda item: True):
        """The next such item."""
        while True:
            while self.read == len(self.items):
                await asyncio.sleep(0.1)
            item, self.read = self.items[self.read], self.read + 1
            if isinstance(item, kind) and check(item):
                return item

    async def flows(self, seconds=2):
        """Until there is picture and sound from that long after now. Returns the frame."""
        later = time.time() + seconds
        if self.camera.tone:
            await self.until(Sound, lambda sound: sound.time > later and pitch(sound) == pytest.approx(440, abs=10))
        return await self.until(Frame, lambda frame: frame.time > later)

    async def hears(self, seconds):
        later = time.time() + seconds
        await self.until(Sound, lambda sound: sound.time > later)

    async def lost(self, words):
        return await self.until(Lost, lambda lost: words in lost.reason)

    async def faded(self, sense):
        return await self.until(Faded, lambda faded: faded.sense == sense)

    async def run(self):
        try:
            async with asyncio.timeout(PATIENCE):
                await self.until(Frame)
                await self.flows()
                self.gaps = await self.script(self, self.camera) or {}
                self.last = await self.flows(3)
        except (TimeoutError, AssertionError) as failure:
            notices = [item for item in self.items if not isinstance(item, Frame | Sound)]
            failure.add_note(f"after {notices}")
            self.failure = failure


def outages(metrics, stream):
    return float(re.search(f'framelore_stream_outages_total{{stream="{stream}"}} (.*)', metrics)[1])


def lag(metrics, stream=r"\w+"):
    """Of the sense that is furthest behind."""
    lines = re.findall(r"framelore_stream_lag_seconds{(.*)} (.*)", metrics)
    wanted = (f'stream="{stream}"', 'stage="(sight|hearing)"')
    return max((float(value) for labels, value in lines if all(re.search(one, labels) for one in wanted)), default=0)


def pitch(sound):
    return np.abs(np.fft.rfft(sound.samples, 16000)).argmax()


CASES = {}


def case(**camera):
    """A script spoils its camera and mends it. It returns, for each sense with a gap, a time inside the gap."""
    return lambda script: CASES.setdefault(script.__name__, (script, camera))


def both(lost):
    return dict.fromkeys(["sight", "hearing"], lost.time + 0.2)


@case()
async def stall_with_the_socket_open(case, camera):
    sent, camera.sends = camera.sends, set()
    lost = await case.lost("stalled")
    camera.sends = sent
    return both(lost)


@case(tone=None)
async def stall_while_metadata_goes_on(case, camera):
    sent, camera.sends = camera.sends, {"application"}
    lost = await case.lost("stalled")
    camera.sends = sent
    return {"sight": lost.time + 0.2}


@case()
async def reboot_into_other_codecs(case, camera):
    camera.answers = False
    camera.hang_up()
    lost = await case.lost("closed")
    await case.lost("did not answer")
    camera.picture, camera.tone, camera.answers = H265, Tone("PCMA"), True
    return both(lost)


@case()
async def stamps_that_jump(case, camera):
    for jump in (5000, -5000):
        camera.restamp = lambda _, seconds, jump=jump: seconds + jump
        await case.flows()


@case(first_stamp=2**32 - 6 * 90_000, tone=None)
async def stamps_that_wrap(case, camera):
    await case.flows(5)


@case(tone=None)
async def picture_stamps_that_stand_still(case, camera):
    camera.restamp = lambda kind, seconds: 0 if kind == "video" else seconds
    # They are placed by their arrival, which a busy machine makes uneven for a while.
    times = [(await case.flows()).time]
    while len(times) < 8 or times[-1] - times[-8] > 6:
        times.append((await case.until(Frame)).time)
    assert len(of_kind(Connected, case.items)) == 1


@case(tone=None)
async def picture_stamps_that_run_ten_times_too_fast(case, camera):
    camera.restamp = lambda kind, seconds: 10 * seconds if kind == "video" else seconds
    await case.flows(6)


@case(tone=None)
async def change_of_size(case, camera):
    camera.picture = SMALLER
    await case.until(Frame, lambda frame: frame.image.shape == (64, 96, 3))


@case(tone=None)
async def change_of_codec_on_an_open_connection(case, camera):
    camera.picture = H265
    await case.until(Lost)
    await case.until(Connected)


@case(picture=H265, tone=None)
async def change_of_codec_back_to_h264(case, camera):
    camera.picture = Picture()
    await case.until(Lost)
    await case.until(Connected)


@case()
async def change_of_codec_and_payload_type(case, camera):
    camera.picture = Picture("H265", payload_type=98)
    faded = await case.faded("sight")
    await case.lost("picture stopped")
    return {"sight": faded.time + 2}


@case()
async def sample_rate_doubles(case, camera):
    camera.tone = Tone(rate=16000)
    await case.lost("sample rate")


@case(tone=Tone(rate=16000))
async def sample_rate_halves(case, camera):
    camera.tone = Tone()
    await case.lost("sample rate")


@case(tone=Tone("G726-32"))
async def g726(case, camera):
    pass


@case(tone=Tone("AAL2-G726-32"), auth="Basic")
async def g726_in_the_other_bit_order(case, camera):
    pass


@case()
async def sound_that_comes_and_goes(case, camera):
    camera.sends = {"video"}
    faded = await case.faded("hearing")
    camera.sends = {"video", "audio"}
    back = await case.until(Sound)
    assert back.time - faded.time > 3
    return {"hearing": faded.time + 2}


@case()
async def picture_that_stops_while_sound_goes_on(case, camera):
    camera.sends = {"audio"}
    faded = await case.faded("sight")
    camera.sends = {"video", "audio"}
    return {"sight": faded.time + 2}


@case(tone=None)
async def picture_that_cannot_be_decoded(case, camera):
    camera.spoil = lambda kind, payload: payload[:1] + b"\x80\x00\x01" if kind == "video" else payload
    faded = await case.faded("sight")
    await case.until(Lost)
    camera.spoil = lambda _, payload: payload
    return {"sight": faded.time + 2}


@case()
async def damaged_and_lost_packets(case, camera):
    chance = random.Random(5)

    def spoil(_, payload):
        half = len(payload) // 2
        return chance.choice([None, payload[:half] + chance.randbytes(half), payload[:half], *[payload] * 9])

    mend, camera.spoil = camera.spoil, spoil
    await case.hears(5)
    camera.spoil = mend
    # The damage shows until the next key frame.
    await case.flows()


@case(picture=Picture(intra_refresh=True), tone=None)
async def no_whole_key_frames(case, camera):
    await case.flows(6)


@case()
async def frozen_picture(case, camera):
    await case.flows(6)
    camera.picture = Picture(still=True)
    faded = await case.faded("sight")
    await case.lost("frozen")
    await case.until(Connected)
    await case.hears(1)
    assert of_kind(Frame, case.items)[-1].time <= faded.time
    camera.picture = Picture()
    return {"sight": faded.time + 1.5}


@case(picture=Picture(still=True), tone=None)
async def slide_that_is_only_still(case, camera):
    await case.flows(15)
    assert not any("frozen" in lost.reason for lost in of_kind(Lost, case.items))


@case()
async def healthy(case, camera):
    pass


async def misbehave(folder, cases):
    async def spied(stream, *arguments):
        cases[stream].footage = arguments[1]
        async with aclosing(play_live(stream, *arguments)) as items:
            async for item in items:
                cases[stream].items.append(item)
                cases[stream].lead = max(cases[stream].lead, item.time - time.time())
                if isinstance(item, Frame):
                    cases[stream].newest = item.time
                yield item

    workers = Stage(**dict.fromkeys(["detect", "transcribe", "parse"], lambda *_: [])).models.workers
    defaults, served = {"stages": ["sightings", "speech"], "fps": 2}, []

    async def has_room(http, turns):
        running, healthy, asked = sum(not turn.done() for turn in turns), cases["healthy"], time.time()
        if not 0 < running < AT_ONCE:
            return not running
        await asyncio.sleep(1)
        return healthy.newest > asked and lag((await http.get("/metrics")).text) < 1

    async def has_analysed(http, name, until):
        return time.time() - lag((await http.get("/metrics")).text, name) > until

    async def take_turn(http, name, case):
        (await http.post("/api/streams", json={"name": name, "url": case.camera.url})).raise_for_status()
        await case.run()
        await eventually(partial(has_analysed, http, name, time.time()))
        if name != "healthy":
            served.extend([(await http.get(path)).text for path in ("/api/streams", "/metrics")])
            case.outages = outages(served[-1], name)
            (await http.delete(f"/api/streams/{name}")).raise_for_status()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(live, "play_live", spied)
        patch.setattr(freeze, "PROOF_SECONDS", 3)
        async with serving(folder, workers, defaults=defaults) as http:
            # The healthy one is the last to be defined, and the first to start.
            async with asyncio.TaskGroup() as group:
                turns = []
                for named in reversed(cases.items()):
                    while not await has_room(http, turns):
                        await asyncio.sleep(0.1)
                    turns.append(group.create_task(take_turn(http, *named)))
            ended = time.time()
            await cases["healthy"].until(Frame, lambda frame: frame.time > ended)
            metrics = (await http.get("/metrics")).text
    async with open_service(load_settings(data=folder), workers) as service:
        coverage = await service.resources.store.read(Coverage, Window())
    for name, case in cases.items():
        case.coverage = sorted((one for one in coverage if one.stream == name), key=lambda one: one.start)
    return metrics, "".join(served)


@pytest.fixture(scope="module")
def cases():
    for picture in (SMALLER, H265, Picture(still=True), Picture("H265", payload_type=98)):
        frames_of(picture)
    with ExitStack() as stack:
        yield {
            name: Case(script, stack.enter_context(ScriptedCamera(PASSWORD, **camera)))
            for name, (script, camera) in CASES.items()
        }


async def check(name, case):
    if case.failure:
        raise case.failure
    for kind in (Frame, Sound):
        assert all(before.time < after.time for before, after in pairwise(of_kind(kind, case.items)))
    assert case.lead < 4
    for sense in ["sight", "hearing"] if case.camera.tone else ["sight"]:
        covered = [one for one in case.coverage if one.sense == sense and not one.gap]
        # Backfill plays a margin on each side of a shed moment, which was covered live as well.
        on_time = [one for one in covered if not one.backfill]
        assert all(before.end <= after.start + 0.001 for before, after in pairwise(on_time))
        assert max(one.end for one in covered) >= case.last.time - 1
    for sense, moment in case.gaps.items():
        told = flatten([one for one in case.coverage if one.sense == sense])
        assert {one.gap for one in told if one.start < moment < one.end} == {"offline"}
        assert case.outages > 0
    seen = [frame for frame in of_kind(Frame, case.items) if case.last.time - 3 <= frame.time <= case.last.time]
    kept = [(frame, await case.footage.frame(name, frame.time)) for frame in seen]
    if not case.camera.picture.intra_refresh:
        # A connection's first frame has no stamp, and shares its moment with the next.
        assert {abs(number(frame.image) - number(held.image)) <= 1 for frame, held in kept if held} == {True}
    # Damage is recorded as it came.
    start = seen[-1].time - 1 if name in DAMAGED else of_kind(Frame, case.items)[0].time
    whole = Clip(await case.footage.clip(name, start, case.last.time))
    assert ("aac" in whole.codecs) == bool(case.camera.tone) and whole.times == sorted(whole.times)


async def test_each_comes_back_with_time_moving_forward_and_the_healthy_one_goes_on(tmp_path, cases, capfd, subtests):
    metrics, served = await misbehave(tmp_path / "data", cases)

    for name, case in cases.items():
        with subtests.test(name):
            await check(name, case)
    healthy = cases["healthy"]
    assert len(of_kind(Connected, healthy.items)) == 1 and not of_kind(Lost | Faded, healthy.items)
    assert outages(metrics, "healthy") == 0
    output = "".join([*capfd.readouterr(), metrics, served])
    assert "frozen" in output and "s3cret" not in output and "Traceback" not in output

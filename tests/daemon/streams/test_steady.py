"""What stands still stays one sighting, with one arrival, whatever happens to the light or the stream."""

import asyncio
from contextlib import asynccontextmanager

import cv2
import numpy as np
import pytest

from framelore.config.settings import load_settings
from framelore.daemon.pipeline import Pipeline
from framelore.daemon.service import open_service
from framelore.daemon.streams.events import EventPublisher
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.perception import WALL_CLOCK
from framelore.ingest.types.geometry import region
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrame, Sighting
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.query.types.messages import Question
from tests.ingest.stage import BLACK, BLUE, GREEN, RED, Actor, Stage
from tests.needs import footage

EPOCH = 1_800_000_000
CAR = (0.25, 0.3)
DRIVES_IN = [(1, -0.1), (4, 0.5), (1e6, 0.5)]


class Yard:
    """One run of a daemon, which is fed its frames by hand."""

    def __init__(self, service, frame, events):
        self.service, self._frame, self._events = service, frame, events
        self._publisher = EventPublisher("yard", service.resources, service.events, service.metrics, EPOCH)
        self._start()

    def _start(self):
        self.pipeline = Pipeline("yard", self.service.resources, WALL_CLOCK, self._publisher.observed)
        self.sight = self.pipeline.sight

    async def play(self, since, until, fps=2.5):
        for time in np.arange(since, until, 1 / fps).tolist():
            await self.pipeline.take(Frame(EPOCH + time, self._frame(time).image))

    async def lose(self, time):
        await self.pipeline.miss(self.sight, EPOCH + time, EPOCH + time, "offline")

    async def pause(self, since, until):
        await self.pipeline.end(self.sight)
        self._start()
        await self.pipeline.miss(self.sight, EPOCH + since, EPOCH + until, "paused")

    async def cast(self):
        return await appearances(self.service.resources.store, Window())

    async def sightings(self):
        return [one.sighting for one in await self.cast()]

    def told(self):
        events = [self._events.get_nowait() for _ in range(self._events.qsize())]
        return [event.text for event in events if event.kind == "sighting"]


@asynccontextmanager
async def running(data, frame, workers, stages=("sightings",)):
    settings = load_settings(data=data, streams={"yard": {"stages": list(stages)}})
    async with open_service(settings, workers) as service:
        with service.events.listen() as events:
            yield (yard := Yard(service, frame, events))
            await yard.pipeline.end(yard.sight)


def staged(data, stage, **options):
    return running(data, stage.frame, stage.models.workers, **options)


def infrared(image):
    """Grey, with reds bright, and lit from the camera."""
    down, across = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    grey = 255 * (image @ np.array([0.8, 0.15, 0.05]) / 255) ** 0.7 * np.exp(-(across**2 + (down - 0.3) ** 2))
    return np.repeat(grey[..., None], 3, axis=2)


def lit_by(changes):
    """A lens, from the time at which each light begins: a gain, or a function of the picture."""
    random = np.random.default_rng(0)

    def lens(time, image):
        light = changes[max(since for since in changes if since <= time)]
        lit = light(image) if callable(light) else image * light
        return (lit + random.normal(0, 2, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)

    return lens


@pytest.mark.parametrize("route", [DRIVES_IN, [(0, 0.5), (1e6, 0.5)]], ids=["drove in", "always there"])
async def test_a_parked_car_outlasts_a_reconnect_a_pause_and_a_restart(tmp_path, route):
    stage = Stage(Actor("car", route, RED, legs=BLACK, size=CAR), lens=lit_by({0: 1, 50_000: infrared, 200_000: 0.6}))
    async with staged(tmp_path, stage) as yard:
        await yard.play(0, 9)
        await yard.lose(10)
        await yard.play(40, 42)
        await yard.pause(42, 50_000)
        await yard.play(50_000, 50_002)
        assert yard.told() == ["car_a arrived"] * (route == DRIVES_IN)
    async with staged(tmp_path, stage) as yard:
        await yard.play(200_000, 200_008)

        [car] = await yard.cast()
        assert car.sighting.present and car.sighting.end > EPOCH + 200_004 and car.entity.name == "car_a"
        assert car.sighting.attributes == {"colour": "red"} and car.sighting.stationary == (route != DRIVES_IN)
        assert yard.told() == []
        assert b'present{label="car",stream="yard"} 1.0' in yard.service.metrics.render()


async def test_what_went_or_was_replaced_in_a_gap_has_left_and_the_rest_goes_on(tmp_path):
    stage = Stage(
        Actor("car", [(0, 0.15, 0.2), (20, 0.15, 0.2)], RED, size=CAR),
        Actor("car", [(0, 0.5, 0.2), (20, 0.5, 0.2)], GREEN, size=CAR),
        Actor("car", [(0, 0.85, 0.2), (110, 0.85, 0.2), (114, 1.2, 0.2)], RED, size=CAR),
        Actor("person", [(0, 0, 0.75), (10, 1, 0.75)], size=(0.1, 0.4)),
        Actor("car", [(30, 0.5, 0.2), (200, 0.5, 0.2)], BLUE, size=CAR),
    )
    async with staged(tmp_path, stage) as yard:
        await yard.play(0, 6)
    async with staged(tmp_path, stage) as yard:
        await yard.play(100, 109)
        seen = {one.text: one for one in await yard.sightings() if one.path[0].box.left < 0.6}
        assert {text: one.present for text, one in seen.items()} == {
            "red car": False, "green car": False, "person in a red top": False, "blue car": True,
        }  # fmt: skip
        assert seen["green car"].end < EPOCH + 6 and seen["blue car"].start >= EPOCH + 100
        assert sorted(text.split()[1] for text in yard.told()) == ["arrived", "left", "left", "left"]

        await yard.play(109, 119)
        assert yard.told() == ["car_c left"] and len(await yard.sightings()) == 5


async def test_people_go_on_over_a_short_gap(tmp_path):
    walker, waiter = Actor("person", [(0, 0.05), (30, 0.6)]), Actor("person", [(0, 0.85), (99, 0.85)], BLUE)
    async with staged(tmp_path, Stage(walker, waiter)) as yard:
        await yard.play(0, 5)
        await yard.lose(5)
        await yard.play(7, 10)

        assert [one.present for one in await yard.sightings()] == [True, True]
        assert [one.scenery for one in await yard.sightings()] == [False, True]
        assert not [text for text in yard.told() if text.endswith("left")]


async def test_a_passing_lorry_makes_no_parked_car_leave(tmp_path):
    car = Actor("car", DRIVES_IN, RED, size=(0.15, 0.2))
    lorry = Actor("car", [(8, -0.2), (10, 0.5), (18, 0.5), (20, 1.2)], BLUE, size=(0.4, 0.5))
    stage = Stage(car, lorry, sees=lambda time, found: found[1:] if 9.4 < time < 18.6 else found)
    async with staged(tmp_path, stage) as yard:
        await yard.play(0, 26)

        assert yard.told() == ["car_a arrived", "car_b arrived", "car_b left"]
        assert [one.present for one in await yard.sightings()] == [True, False]


async def test_a_switch_to_night_mode_ends_no_track_and_gives_no_colours(tmp_path):
    def glare(image):
        return infrared(image) * 2

    stage = Stage(
        Actor("car", [(time, x, 0.25) for time, x in DRIVES_IN], RED, size=CAR),
        Actor("person", [(5, 0, 0.7), (22, 1, 0.7)], BLUE, size=(0.1, 0.4)),
        Actor("person", [(24, 0, 0.7), (28, 1, 0.7)], GREEN, size=(0.1, 0.4)),
        lens=lit_by({0: 1, 8: 0.3, 10: 0, 11: glare, 12: infrared, 15: 1, 17: infrared}),
        sees=lambda time, found: [] if 10 <= time < 11 else found,
    )
    async with staged(tmp_path, stage, stages=["sightings", "key_frames"]) as yard:
        await yard.play(0, 34)

        car, by_day, by_night = await yard.sightings()
        assert car.present and (car.text, by_day.text) == ("red car", "person in a blue top")
        assert (by_night.text, by_night.attributes, by_night.monochrome) == ("person", {}, True)
        assert [text.split()[1] for text in yard.told()].count("arrived") == 3
        assert "cut" not in {frame.reason for frame in await yard.service.resources.store.read(KeyFrame, Window())}


@pytest.mark.parametrize("light", [0.02, 0.2], ids=["dark", "too dim for the detector"])
async def test_a_night_without_light_keeps_what_stayed_and_not_what_went(tmp_path, light):
    stage = Stage(
        Actor("car", [(0, 0.25), (1e6, 0.25)], RED, size=CAR),
        Actor("car", [(0, 0.75), (2000, 0.75)], GREEN, size=CAR),
        lens=lit_by({0: 1, 5: light, 3000: 1}),
        sees=lambda time, found: [] if 5 <= time < 3000 else found,
    )
    async with staged(tmp_path, stage) as yard:
        await yard.play(0, 10)
        await yard.play(10, 3000, fps=1 / 60)
        await yard.play(3000, 3008)

        assert yard.told() == ["car_b left"]


async def test_an_arrival_is_stored_before_the_key_frame_is_embedded(tmp_path):
    stage = Stage(Actor("person", [(2, 0.1), (9, 1)]))
    workers, stored = stage.models.workers, asyncio.Queue()

    class Watchful:
        async def run(self, call):
            if call.method == "embed_images" and call.arguments[0][0].shape[:2] == stage.setting(0).shape[:2]:
                stored.put_nowait(len(await yard.service.resources.store.read(Sighting, Window())))
            return await workers.run(call)

    async with running(tmp_path, stage.frame, Watchful(), stages=["sightings", "key_frames"]) as yard:
        await yard.play(0, 2.4, fps=5)

    assert [stored.get_nowait() for _ in range(stored.qsize())] == [0, 1]


async def test_a_real_car_is_counted_once_by_night_and_day_and_another_in_its_place_is_new(tmp_path, real_workers):
    settings = load_settings(data=tmp_path).stream("yard")
    film = play_file(probe(footage("camera/car-detection.mp4")), 0, settings)
    frames = {round(media.time * 5): media.image async for media in film if isinstance(media, Frame)}
    parked, other = frames[77], frames[77].copy()
    lens = lit_by({0: 1, 17: 0.25, 20: 0, 21: infrared, 100: 1.5, 200: infrared, 300: 1})

    def frame(time):
        image = frames[round(time * 5)] if time < 15.4 else parked if time < 300 else other
        return Frame(time, lens(time, image))

    async def ask(question):
        return (await yard.service.questions.ask(Question(question=question))).value

    async with running(tmp_path, frame, real_workers) as yard:
        await yard.play(13, 24, fps=5)
        await yard.lose(24)
        await yard.play(100, 103)
        cars = await yard.sightings()
        assert yard.told() == ["car_a arrived", "car_b arrived"]
    async with running(tmp_path, frame, real_workers) as yard:
        await yard.play(200, 203)
        assert yard.told() == [] and await ask("How many times did a car come?") == 2

        place = region(other, cars[0].path[-1].box)
        other[place] = cv2.resize(frames[129][0:173, 140:300], other[place].shape[1::-1])
        await yard.lose(203)
        await yard.play(300, 309)
        assert yard.told() == ["car_c arrived", "car_a left"]

"""The `rotate` setting, from the decoder to the page."""

import numpy as np
import pytest

from framelore.config.errors import Conflict, InputError
from framelore.config.settings import load_settings
from framelore.config.streams import StreamSettings
from framelore.daemon.connect import connect
from framelore.daemon.service import open_service
from framelore.ingest.types.geometry import region
from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import KeyFrame, Picture
from framelore.memory.types.window import Window
from framelore.models.skills import Box
from tests.daemon.page.rig import daemon, red_block, workers, yard
from tests.daemon.page.test_routes import picture_of
from tests.daemon.replay.test_cards import replay
from tests.daemon.running import eventually
from tests.daemon.streams.test_registry import NOWHERE
from tests.ingest.films import H264, START, Clip, ffmpeg, film, number, played, replayed, tagged
from tests.scripted import ScriptedWorkers

TOP = ((0, 0), (1, 0), (1, 0.3), (0, 0.3))
RIGHT = ((1, 0), (1, 1), (0.7, 1), (0.7, 0))
"""Where TOP lies after a quarter turn."""
NEEDS = {90: "transpose=cclock", 180: "hflip,vflip", 270: "transpose=clock"}


def sideways(path, degrees, seconds=3):
    return film(path, seconds, *H264, "-vf", NEEDS[degrees], sound=False)


@pytest.mark.parametrize("degrees", NEEDS)
async def test_frames_and_clips_are_upright_and_masked(tmp_path, degrees):
    path, settings = sideways(tmp_path / "a.mp4", degrees), {"rotate": degrees, "masks": [TOP]}
    held = replayed(tmp_path, path, **settings)
    analysed = (await played(path, max_side=128, **settings))[5]
    [clipped, *_] = Clip(await held.clip("tv", START + 1, START + 2)).images
    for image in analysed.image, analysed.zoom(Box(0, 0, 1, 1)), (await held.frame("tv", START + 1)).image, clipped:
        assert number(image) == 10 and image.shape[1] > image.shape[0]
        assert image[region(image, Box(0, 0, 1, 0.25))].max() < 16
    unmasked = replayed(tmp_path, path, rotate=degrees)
    assert Clip(await unmasked.clip("tv", START, START + 1)).numbers[:3] == [0, 1, 2]


@pytest.mark.parametrize(("tag", "mirrored"), [(90, False), (180, False), (270, True), (0, True)])
async def test_it_comes_on_top_of_a_tag(tmp_path, tag, mirrored):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=d=0.2", *H264, tmp_path / "a.mp4")
    path = tagged(tmp_path / "a.mp4", tag, mirrored)
    [plain], [turned] = await played(path), await played(path, rotate=90)
    assert np.array_equal(turned.image, np.rot90(plain.image, -1))


async def test_motion_under_a_mask_leaves_the_scene_still_and_other_motion_does_not(tmp_path):
    path = tmp_path / "a.mp4"
    scene = f"testsrc2=s=320x40:r=10,scroll=h=0.05,pad=320:180:color=gray,{NEEDS[90]}"
    ffmpeg("-f", "lavfi", "-i", scene, "-t", 20, *H264, path)
    assert len(await played(path, rotate=90, masks=[TOP])) < 50
    assert len(await played(path, rotate=270, masks=[TOP])) == 100


def test_only_quarter_turns_are_taken(monkeypatch):
    monkeypatch.setenv("FRAMELORE_DEFAULTS__ROTATE", "270")
    assert load_settings().stream("door").rotate == 270
    with pytest.raises(InputError, match=r"streams\.door\.rotate: .*0, 90, 180 or 270"):
        load_settings(streams={"door": {"rotate": 45}})


async def test_the_live_view_is_upright(tmp_path):
    tv = {"url": str(sideways(tmp_path / "a.mp4", 90, 60)), "rotate": 90, "masks": [TOP]}
    async with daemon(tmp_path / "data", streams={"tv": tv}) as http:

        async def shown():
            return (view := (await http.get("/api/streams/tv/view")).json()).get("picture") and view

        picture = picture_of(await eventually(shown))
    assert picture.shape == (128, 192, 3) and picture[:30].max() < 30


async def test_what_was_stored_before_a_change_still_fits_and_a_replay_sees_it_again(tmp_path):
    path = yard(tmp_path / "yard.mkv", 9)

    async def shapes(replays, **rotate):
        """Of the page's picture, and of the key frames."""
        defaults = {"stages": ["sightings", "key_frames"], **rotate}
        async with connect(
            load_settings(data=tmp_path / "d", defaults=defaults), create=True, workers=workers()
        ) as client:
            if replays:
                await replay(client, path)
        async with daemon(tmp_path / "d", defaults=defaults) as http:
            view = (await http.get("/api/streams/yard/view?at=4")).json()
        [dog] = view["things"]
        assert dog["box"] == pytest.approx(red_block(picture_of(view)), abs=0.04)
        async with open_service(load_settings(data=tmp_path / "d"), workers()) as service:
            store = service.resources.store
            pictures = await store.get(Picture, [one.picture for one in await store.read(KeyFrame, Window(("yard",)))])
        return picture_of(view).shape[:2], *{from_jpeg(one.jpeg).shape[:2] for one in pictures}

    wide, tall = (180, 320), (320, 180)
    assert await shapes(True) == (wide, wide)
    assert await shapes(False, rotate=90) == (tall, wide)
    assert await shapes(True, rotate=90) == (tall, tall)
    assert await shapes(True) == (wide, tall)


async def test_what_was_drawn_turns_with_the_picture(tmp_path):
    def drawn(corners):
        return {"masks": [corners], "zones": {"step": corners}, "lines": {"sill": {"points": corners[:2]}}}

    def assert_drawn(service, name, corners):
        own, expected = service.resources.settings.stream(name), StreamSettings(**drawn(corners))
        assert (own.masks, own.zones, own.lines) == (expected.masks, expected.zones, expected.lines)

    def serving(**door):
        return open_service(load_settings(data=tmp_path, streams={"door": {"url": NOWHERE, **door}}), ScriptedWorkers())

    async with serving() as service:
        await service.registry.change("door", drawn(TOP))
        await service.registry.add("yard", {"url": NOWHERE, "rotate": 270, **drawn(TOP)})
        assert_drawn(service, "yard", TOP)
        await service.registry.change("yard", {"rotate": None})
        assert_drawn(service, "yard", RIGHT)
    async with serving(rotate=90) as service:
        assert_drawn(service, "door", RIGHT)
        await service.registry.change("door", drawn(TOP))
        assert_drawn(service, "door", TOP)


async def test_the_api_does_not_turn_the_picture_from_under_masks_of_the_settings(tmp_path):
    async with open_service(load_settings(data=tmp_path, defaults={"masks": [TOP]}), ScriptedWorkers()) as service:
        await service.registry.add("door", {"url": NOWHERE})
        with pytest.raises(Conflict, match="rotate: the settings give door masks"):
            await service.registry.change("door", {"rotate": 90})

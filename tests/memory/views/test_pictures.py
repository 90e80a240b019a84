"""A picture that was stored before a mask is shown with it."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.types.images import from_jpeg, to_jpeg
from framelore.ingest.types.observations import Crop, Picture
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.pictures import masked_images
from framelore.models.skills import Box
from framelore.query.tools.browse.snapshot import last_key_frame
from tests.daemon.yard import application, yard_data

LEFT = ((0, 0), (0.5, 0), (0.5, 1), (0, 1))
WHITE = Picture(id="picture.a.0.0", stream="a", start=0, end=0, jpeg=to_jpeg(np.full((100, 100, 3), 255, np.uint8)))


def dark(image):
    return image.max(axis=2) < 30


async def test_the_mask_lies_where_it_does_in_the_frame_for_a_crop_an_old_crop_and_a_turned_picture(tmp_path):
    settings = Settings(streams={})
    crop = replace(WHITE, id="picture.a.0.1", part=Box(0.4, 0, 0.8, 0.4))
    old = replace(WHITE, id="picture.a.0.2")
    of_old = Crop(id="crop.a.0.2", stream="a", start=0, end=0, sighting="", box=Box(0.3, 0.2, 0.7, 0.6), picture=old.id)
    async with Store(tmp_path, settings) as store:
        await store.put([WHITE, crop, old, of_old])
    async with Store(tmp_path, settings) as store:
        settings.streams["a"] = StreamSettings(masks=[LEFT])
        hidden = [dark(one) for one in (await masked_images(store, [WHITE.id, crop.id, old.id])).values()]
        assert [one.mean() for one in hidden] == pytest.approx([0.5, 0.25, 0.5], abs=0.02)
        assert all(one[:, :20].all() for one in hidden)

        settings.streams["a"] = StreamSettings(masks=[LEFT], rotate=90).with_shapes_rotated(90)
        assert dark((await masked_images(store, [WHITE.id]))[WHITE.id])[:, :50].all()


async def test_no_route_gives_what_a_later_mask_covers(tmp_path):
    data = await yard_data(tmp_path)
    async with Store(data, Settings()) as store:
        links = [f"/api/frames/{one.id}" for one in await store.read(Picture, Window())]
    async with application(data) as (_, http):
        assert len(links) > 2
        assert not any([dark(from_jpeg((await http.get(link)).content)).all() for link in links])
        await http.patch("/api/streams/yard", json={"masks": [[[0, 0], [1, 0], [1, 1], [0, 1]]]})
        for link in links:
            assert dark(from_jpeg((await http.get(link)).content)).all()
    async with Store(data, Settings(streams={"yard": {"masks": [LEFT]}})) as store:
        _, jpeg = await last_key_frame(store, "yard", inf)
    assert dark(from_jpeg(jpeg))[:, :150].all()

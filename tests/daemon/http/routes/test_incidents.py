"""Incidents in the API, the timeline and the tools."""

import numpy as np

from framelore.daemon.core.output import Printer
from framelore.ingest.types.images import BOX_COLOUR, from_jpeg, to_jpeg
from framelore.ingest.types.observations import KeyFrame, Picture
from tests.daemon.http.routes.test_crossings import items, memory
from tests.daemon.page.rig import red_block
from tests.daemon.yard import READER, TOKENS, application, bearer, yard_data
from tests.query.embedded.test_recap import HOUR, NIGHT, days
from tests.query.street import START, activity, seen

WEEK = [*days(6), *seen("person", NIGHT, NIGHT + 5, "black"), *activity(-HOUR / 2, 4 - HOUR / 2, "animal")]
WEEK += seen("person", 600 - HOUR, 605 - HOUR, "blue")


async def listed(http, query=""):
    return [(one["time"][8:16], one["unusual"]) for one in await items(http, f"incidents?timezone=UTC&{query}")]


async def test_the_newest_day_comes_first_with_the_unusual_on_top_and_filters_narrow_it(tmp_path):
    async with memory(tmp_path, *WEEK) as http:
        today = [("02T07:30", True), ("02T02:14", True), ("02T07:10", False), ("02T07:00", False)]
        assert await listed(http, "limit=6") == [*today, ("01T07:00", False), ("28T07:00", None)]
        assert await listed(http, "limit=2&cursor=3") == [today[3], ("01T07:00", False)]
        assert await listed(http, "unusual=true&kind=person") == [today[1]]
        assert await listed(http, "since=2026-03-02T03:00:00Z&until=2026-03-02T07:05:00Z") == [today[3]]
        animal, visit, *_ = await items(http, "incidents?timezone=Pacific/Honolulu")
        assert (animal["day"], animal["kinds"], animal["title"]) == ("2026-03-01", ["animal"], "An animal")
        assert visit["reason"] == "People came around this hour on none of 6 earlier days."
        for query in ("zone=gate", "timezone=../x", "kind=cup", "stream=shed"):
            assert (await http.get(f"/api/incidents?{query}")).status_code == 400

        rows = await items(http, "timeline?kind=incident&since=2026-03-02T00:00:00Z&until=2026-03-02T03:00:00Z")
        assert Printer(None).item(rows[0]).endswith(f"incident  {visit['text']}  Unusual: {visit['reason']}")
        asked = {"level": "incident", "newest_first": True, "limit": 1}
        tool = (await http.post("/api/tools/episodes", json=asked)).json()
        assert (tool["total"], tool["items"][0]["text"], tool["items"][0]["unusual"]) == (10, animal["text"], True)


async def test_marks_are_kept_and_a_bad_one_changes_nothing(tmp_path):
    async def marks(**body):
        reply = await http.post("/api/incidents/seen", json=body)
        return reply.json().get("changed", reply.status_code)

    async with memory(tmp_path, *WEEK) as http:
        first, second, *_ = (one["id"] for one in await items(http, "incidents"))
        assert [await marks(ids=[first, "incident.cam.5.0"]), await marks(), await marks(ids=[first])] == [404, 400, 1]
        assert await marks(until="2026-03-02T07:00:00Z") == 8
        assert await marks(ids=[second], seen=False) == 1
    async with memory(tmp_path) as http:
        assert await listed(http, "seen=false") == [("02T02:14", True), ("02T07:10", False)]


async def test_the_picture_boxes_its_subject_and_a_reader_marks_nothing(tmp_path):
    async with application(await yard_data(tmp_path), **TOKENS) as (_, http):
        http.headers.update(bearer(READER))
        (dog,) = await items(http, "incidents")
        picture = from_jpeg((await http.get(dog["frame"])).content)
        rows, columns = (abs(picture.astype(int) - BOX_COLOUR).sum(axis=2) < 120).nonzero()
        block, (height, width) = red_block(picture), picture.shape[:2]
        assert columns.min() < width * (block.left + block.right) / 2 < columns.max() < columns.min() + width / 3
        assert rows.min() < height * (block.top + block.bottom) / 2 < rows.max()
        assert (await http.post("/api/incidents/seen", json={"ids": [dog["id"]]})).status_code == 403


async def test_without_video_the_picture_is_a_key_frame_under_todays_masks_and_zones_filter(tmp_path):
    when = {"stream": "cam", "start": START + NIGHT + 2, "end": START + NIGHT + 2}
    picture = Picture(id="picture.cam.1.0", jpeg=to_jpeg(np.full((90, 160, 3), 128, np.uint8)), **when)
    frame = KeyFrame(id="keyframe.cam.1.0", reason="arrival", picture=picture.id, **when)
    async with memory(tmp_path, *WEEK, picture, frame) as http:
        drawn = {
            "masks": [[[0, 0], [1, 0], [1, 0.2], [0, 0.2]]],
            "zones": {"gate": [[0.7, 0], [1, 0], [1, 1], [0.7, 1]]},
        }
        (await http.patch("/api/streams/cam", json=drawn)).raise_for_status()
        (visit,) = await items(http, "incidents?zone=gate&unusual=true")
        shown = from_jpeg((await http.get(visit["frame"])).content)
        assert (visit["zones"], visit["clip"]) == (["gate"], None)
        assert shown[5, 80].max() < 10 < shown[60, 20].max() and shown[60, 55:70, 0].max() > 200

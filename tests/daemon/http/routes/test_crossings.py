"""Crossings, activity and scenery in the counts and the listings."""

from contextlib import asynccontextmanager

import httpx

from framelore.daemon.core.output import Printer
from framelore.daemon.lifecycle import daemon_app
from framelore.query.tools.browse import crossings
from tests.daemon.alerts.carriers import delivering
from tests.daemon.streams.test_events import T, activity, sight
from tests.ingest.types.test_crossings import strip, walk

GATE = {"gate": {"points": [[0.3, 0.6], [0.7, 0.6]], "directions": ["in", "out"]}}
INWARD, OUTWARD = ((0.5, 0.4), (0.5, 0.8)), ((0.5, 0.8), (0.5, 0.4))
PRINTER = Printer(None)


@asynccontextmanager
async def memory(tmp_path, *records):
    async with delivering(tmp_path / "data") as service:
        await service.resources.store.put(records)
        transport = httpx.ASGITransport(daemon_app(service, "key"))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            yield http


async def items(http, path):
    return (await http.get(f"/api/{path}")).raise_for_status().json()["items"]


async def test_a_new_line_counts_the_past_and_says_what_was_not_watched(tmp_path, monkeypatch):
    monkeypatch.setattr(crossings, "SIGHTINGS_AT_ONCE", 1)
    walks = [walk(*INWARD, start=T + 9), walk(*INWARD, start=T + 10, label="car"), walk(*OUTWARD, start=T + 70)]
    watched = sight(T, T + 40, None), sight(T + 60, T + 90, "fixed"), sight(T + 90, T + 100, "moving")

    async def counts(query=""):
        return [row["count"] for row in await items(http, f"crossings?{query}")]

    async with memory(tmp_path, *watched, *walks) as http:
        assert await counts() == []
        await http.patch("/api/streams/yard", json={"lines": GATE})
        assert [PRINTER.crossings(row) for row in await items(http, "crossings")] == [
            "yard gate in  2  (1 person, 1 car)  0:00:20 not watched; the camera moved for 0:00:10",
            "yard gate out  1  (1 person)  0:00:20 not watched; the camera moved for 0:00:10",
        ]
        assert (await counts("until=10"), await counts("since=10")) == ([0, 0], [2, 1])
        assert await counts("since=45&until=55") == [None, None]
        await http.delete(f"/api/sightings/{walks[1].id}")
        assert await counts() == [1, 1]
        (await http.post("/api/forget", json={"since": 65, "until": 80, "confirm": True})).raise_for_status()
        assert [(row["count"], row["missed"]) for row in await items(http, "crossings")] == [(1, 35), (0, 35)]

        # As the page saves a zone.
        changed = await http.patch("/api/streams/yard", json={"zones": {"step": strip(0.4, 0.6)}})
        assert changed.json()["lines"] == GATE
        listed = await items(http, "timeline?kind=crossing&until=50")
        assert [(item["offset"], item["text"]) for item in listed] == [
            (9, "person was first seen in step"),
            (10, "person crossed gate (in)"),
            (10, "person was last seen in step"),
            (40, "no sight: offline"),
        ]


async def test_a_path_that_was_thinned_is_owned_up_to(tmp_path):
    async with memory(tmp_path, sight(T, T + 300, "fixed"), walk(*INWARD * 100, start=T)) as http:
        await http.patch("/api/streams/yard", json={"lines": GATE})
        assert [(row["count"], row["thinned"]) for row in await items(http, "crossings")] == [(100, 1), (99, 1)]


async def test_a_track_that_broke_at_the_line_is_owned_up_to(tmp_path):
    parts = walk((0.5, 0.3), (0.5, 0.5), start=T + 5), walk((0.5, 0.7), (0.5, 0.9), start=T + 12)
    async with memory(tmp_path, sight(T, T + 30, "fixed"), *parts) as http:
        await http.patch("/api/streams/yard", json={"lines": GATE})
        assert [PRINTER.crossings(row) for row in await items(http, "crossings")] == [
            "yard gate in  0  1 more may have crossed untracked",
            "yard gate out  0",
        ]


async def test_the_timeline_has_activity_and_its_gaps_and_marks_scenery(tmp_path):
    courier, poster = walk(*INWARD, start=T + 30), walk((0.1, 0.5), start=T + 20, end=T + 60, scenery=True)
    watched = [
        sight(T + n * 10, T + n * 10 + 10, one) for n, one in enumerate([None, None, "fixed", "fixed", "moving"])
    ]
    changes = activity("moved", T + 22, T + 25), activity("left", T + 31, T + 38, sightings=(courier.id,))
    async with memory(tmp_path, *watched, sight(T + 55, T + 60, "fixed"), courier, poster, *changes) as http:
        listed = await items(http, "timeline?kind=activity&kind=sighting")
        assert [PRINTER.item(item) for item in listed] == [
            "yard 0:00 +20 s  gap  no activity known: no_background",
            "yard 0:20 +40 s  sighting  person  (scenery)",
            "yard 0:22 +3 s  activity  something moved",
            "yard 0:30 +1 s  sighting  person",
            "yard 0:31 +7 s  activity  something left  (there: person)",
            "yard 0:40 +10 s  gap  no activity known: moving_camera",
            "yard 0:50 +5 s  gap  no sight: offline",
        ]
        assert (listed[4]["change"], listed[4]["frame"]) == ("left", "/api/frames/picture.yard.1.0")
        assert [item["sense"] for item in await items(http, "timeline")] == ["sight"]
        assert [part["arrivals"] for part in await items(http, "activity?step=60")] == [{"person": 1}]

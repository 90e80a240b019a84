"""What the page reads: its files, a stream's view, the histogram, the graph, and the alerts that fired."""

import base64
import re
from datetime import datetime

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.alerts.history import record_alert
from framelore.daemon.core.events import Alert
from framelore.daemon.page.routes import FOLDER
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.types.images import from_jpeg
from framelore.memory.store.store import Store
from tests.daemon.page.rig import daemon, red_block, uploaded, yard
from tests.daemon.running import eventually, pictures_in
from tests.ingest.films import FPS, H264, film, number


def picture_of(view):
    return from_jpeg(base64.b64decode(view["picture"].partition(",")[2]))


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


async def test_every_file_that_the_page_names_is_served_under_its_policy_and_nothing_else(tmp_path):
    async with daemon(tmp_path / "data") as http:
        waiting, seen = [http.base_url.join("/")], set()
        while waiting:
            reply = await http.get(address := waiting.pop())
            assert reply.status_code == 200, address
            assert "unsafe" not in (policy := reply.headers["content-security-policy"]) and "'self'" in policy
            assert (await http.get(address, headers={"If-None-Match": reply.headers["etag"]})).status_code == 304
            seen.add(address.path)
            named = [] if "vendor" in address.path else re.findall(r'"((?:static|\.\.?)/[^"]+)"', reply.text)
            linked = (http.base_url.join(name) if name[0] == "s" else address.join(name) for name in named)
            waiting += {link for link in linked if link.path not in seen}
        files = {f"/static/{path.relative_to(FOLDER)}" for path in FOLDER.rglob("*.*")}
        assert files - seen == {"/static/index.html", "/static/vendor/cytoscape-LICENSE.txt"}
        for name in ("%2e%2e/routes.py", "%2Fetc%2Fpasswd", "core", "%00"):
            assert (await http.get(f"/static/{name}")).status_code == 404


async def test_a_recording_has_views_a_histogram_a_graph_and_histories(tmp_path):
    async with daemon(tmp_path / "data") as http:
        await uploaded(http, yard(tmp_path / "yard.mkv"))
        await http.patch("/api/entities/dog_a", json={"name": "Rex"})

        async def read(path):
            return (await http.get(f"/api/{path}")).raise_for_status().json()

        for at in (3, 4.3, 15.5):
            view = await read(f"streams/yard/view?at={at}")
            (dog,) = view["things"]
            assert dog["name"] == "Rex" and dog["box"] == pytest.approx(red_block(picture_of(view)), abs=0.04)
        assert (await read("streams/yard/view?at=9"))["things"] == []

        parts = (await read("activity?step=4"))["items"]
        assert [part["arrivals"].get("dog", 0) for part in parts] == [1, 0, 0, 1, 0]
        assert [part["speech"] for part in parts] == [1, 1, 0, 0, 0]
        assert [(part["covered"], part["missed"]) for part in parts] == [(4, 0)] * 5

        graph = await read("graph")
        assert ("Rex", True) in {(node["name"], node["tracked"]) for node in graph["nodes"]}
        history = await read("entities/Rex")
        assert [round(one["offset"]) for one in history["sightings"]] == [2, 12]
        assert red_block(from_jpeg((await http.get(history["sightings"][1]["frame"])).content))
        assert "Rex appears" in [fact["text"] for fact in history["facts"]]

        refusals = {
            "streams/nowhere/view": "no stream named",
            "streams/yard/view?at=soon": "at: ",
            "activity?since=2001-01-01T00:00:00Z": "at most 31 days",
            "activity?step=0.001": "step: ",
            "entities/nobody": "No entity",
        }
        for path, cause in refusals.items():
            reply = await http.get(f"/api/{path}")
            assert reply.is_client_error and cause in reply.text, path
        assert (await read("alerts?cursor=1000000000"))["items"] == []
        assert (await read("streams/yard/view?at=1000-01-01T00:00:00Z"))["picture"] is None


async def test_the_live_picture_moves_on_and_no_packet_is_decoded_twice_for_it(tmp_path, monkeypatch):
    decoded = []

    class Counting(Decoder):
        def __class_getitem__(cls, _):
            return cls

        def decode(self, packet):
            frames = super().decode(packet)
            decoded.extend(number(frame.to_ndarray(format="rgb24")) for _, frame in frames)
            return frames

    monkeypatch.setattr("framelore.daemon.page.live_view.Decoder", Counting)
    tv = {
        "url": str(film(tmp_path / "a.mp4", 400, *H264, sound=False)),
        "masks": [[[0, 0], [1, 0], [1, 0.4], [0, 0.4]]],
    }
    async with daemon(tmp_path / "data", streams={"tv": tv}) as http:
        views = []

        async def watched_for_long():
            view = (await http.get("/api/streams/tv/view")).json()
            if view["picture"] and decoded:
                assert picture_of(view)[:40].max() < 30 and "sight" in view["lag"]
                views.append((seconds(view["time"]), number(picture_of(view))))
            return len(set(views)) > 9

        await eventually(watched_for_long)
    assert views == sorted(views) and decoded == sorted(set(decoded))
    assert views[-1][0] - views[0][0] == pytest.approx((views[-1][1] - views[0][1]) / FPS, abs=0.3)


async def test_the_alerts_that_fired_are_listed_with_their_ends_after_a_restart(tmp_path, nothing_shed):
    door = {"url": str(yard(tmp_path / "yard.mkv", 8))}
    watches = {"dog": {"when": "there is a dog"}, "parcel": {"exact": "parcel"}}

    async def both_ended():
        items = (await http.get("/api/alerts")).json()["items"]
        return len(items) == 2 and all(item["end"] for item in items) and items

    async with daemon(tmp_path / "data", streams={"door": door}, watches=watches) as http:
        parcel, dog = await eventually(both_ended)
    assert (parcel["watch"], dog["watch"]) == ("parcel", "dog") and seconds(dog["end"]) > seconds(dog["time"])
    earlier = round(seconds(dog["time"])) - 3600
    scheduled = Alert(id="alert.daily.1", phase="start", watch="daily", stream=None, time=earlier, text="Nobody came.")
    async with Store(tmp_path / "data", load_settings(data=tmp_path / "data")) as store:
        for repeat in (scheduled, scheduled, Alert.model_validate(dog)):
            await record_alert(store, repeat)
    async with daemon(tmp_path / "data") as http:
        assert (await http.get("/api/alerts?limit=1")).json() == {"items": [parcel], "next": 1}
        rest = [dog, scheduled.model_dump(mode="json") | {"end": None}]
        assert (await http.get("/api/alerts?cursor=1")).json() == {"items": rest, "next": None}
        assert pictures_in((await http.get(dog["evidence"][0]["frame"])).content) == 1

"""From a broadcast's subtitles to an alert, with no recognition."""

import m3u8

from tests.daemon.page.rig import workers
from tests.daemon.running import eventually, serving
from tests.ingest.films import H264, film
from tests.ingest.sources.hls.test_subtitles import MASTER, vtt
from tests.servers.broadcasts import LivePlaylist, Site, cut


async def test_a_word_watch_fires_from_live_subtitles(tmp_path):
    picture = cut(film(tmp_path / "show.mp4", 50, *H264, "-g", 10), tmp_path / "news")
    for n in range(50):
        (tmp_path / "news" / f"{n}.vtt").write_bytes(vtt((n, n + 0.9, "Siobhán has the floor."), stamp=1.4))
    with Site(tmp_path) as site:
        site.url("news/live.m3u8", LivePlaylist(picture))
        site.url("news/text.m3u8", LivePlaylist(m3u8.Segment(f"{n}.vtt", duration=1) for n in range(50)))
        url = site.url("news/master.m3u8", MASTER.format(default="YES", address="text.m3u8"))
        async with serving(tmp_path / "data", workers(), defaults={"stages": ["speech"]}) as http:
            assert (await http.post("/api/watches", json={"name": "w", "when": 'someone says "Siobhan"'})).is_success
            # The show begins with the first request, so it can't be over before the watch is there.
            assert (await http.post("/api/streams", json={"name": "news", "url": url})).is_success

            async def alerts():
                return (await http.get("/api/alerts")).json()["items"]

            assert (await eventually(alerts))[-1]["text"] == "Heard: “Siobhán has the floor.”"
            speech = (await http.get("/api/timeline", params={"kind": "speech"})).json()["items"]
            assert {one["source"] for one in speech} == {"subtitles"}

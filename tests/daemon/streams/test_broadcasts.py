"""Real footage through each protocol, from its server to an answer and a clip."""

import asyncio
import io

import av
import numpy as np
import pytest

from tests.daemon.running import eventually, pictures_in, serving
from tests.daemon.streams.clean_room import THEN_SILENCE, evidence_of_its_state, sentence
from tests.ingest.films import H264, ffmpeg
from tests.needs import footage
from tests.servers.broadcasts import MjpegCamera, Site, Station, broadcasting, page
from tests.servers.certificates import certificate
from tests.servers.mediamtx import MediaMtx

SECRET = "hunter2"


def loudness(clip):
    with av.open(io.BytesIO(clip)) as container:
        return max(np.abs(frame.to_ndarray()).max() for frame in container.decode(audio=0))


@pytest.mark.thorough
async def test_each_protocol_ends_in_a_right_answer_and_a_clip_that_plays(tmp_path, real_workers, capfd):
    news, visit = tmp_path / "news.mp4", tmp_path / "visit.mp4"
    ffmpeg(*sentence(), *THEN_SILENCE, *H264, "-bf", 0, news)
    ffmpeg("-stream_loop", 20, "-i", news, "-vn", "-ac", 1, "-ar", 22050, "-b:a", "48k", tmp_path / "news.mp3")
    ffmpeg("-ss", 7, "-i", footage("camera/derived_returning_visitor.mp4"), "-t", 5, "-an", *H264, visit)
    ports = broadcasting(certificate(tmp_path, "server"))
    anyone = [{"action": "publish"}, {"action": "api"}, {"action": "read", "path": "open"}]
    viewer = {"user": "viewer", "pass": SECRET, "permissions": [{"action": "read"}]}
    users = [{"user": "any", "permissions": anyone}, viewer]
    with MediaMtx(tmp_path, authInternalUsers=users, **ports) as server, Site(tmp_path) as site:
        for path in ("news", "open"):
            server.publish(news, path, loop=True)
        station = site.url("news", Station(tmp_path / "news.mp3"))
        heard = {
            "hls": f"http://viewer:{SECRET}@{ports['hlsAddress']}/news/index.m3u8",
            "rtmp": f"rtmp://{ports['rtmpAddress']}/news?user=viewer&pass={SECRET}",
            "srt": f"srt://{ports['srtAddress']}?streamid=read:news:viewer:{SECRET}",
            "radio": site.url("listen.pls", f"[playlist]\nFile1={station}\n"),
            "page": site.url("watch", page(f"http://{ports['hlsAddress']}/open/index.m3u8")),
        }
        streams = {name: {"url": url, "stages": ["speech"], "languages": ["en"]} for name, url in heard.items()}
        camera = site.url("camera", MjpegCamera(visit, login=("me", SECRET), digest=True), login=f"me:{SECRET}@")
        streams["mjpeg"] = {"url": camera, "stages": ["sightings"], "fps": 1}

        async with serving(tmp_path / "data", real_workers, streams=streams) as http:

            async def clip_of(name, evidence):
                # The models are then free for the streams that are left.
                assert (await http.patch(f"/api/streams/{name}", json={"paused": True})).is_success
                return (await http.get(evidence["clip"])).content

            async def hears(name):
                clip = await clip_of(name, await evidence_of_its_state(http, name, pictured=name != "radio"))
                assert loudness(clip) > 0.05 and (name == "radio" or pictures_in(clip) > 10), name

            async def sees(name):
                async def seen():
                    await asyncio.sleep(2)
                    question = {"question": "Has anyone been seen?", "streams": [name]}
                    answer = (await http.post("/api/ask", json=question)).json()
                    return answer["value"] is True and answer["evidence"][0]

                assert pictures_in(await clip_of(name, await eventually(seen))) > 1

            await asyncio.gather(*map(hears, heard), sees("mjpeg"))
            told = (await http.get("/api/streams")).text + (await http.get("/metrics")).text
    assert SECRET not in told + "".join(capfd.readouterr())

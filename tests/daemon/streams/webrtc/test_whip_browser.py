"""Chromium publishes, and plays the clips."""

import asyncio
import os
import sys
import time

import pytest

from tests.daemon.alerts.carriers import until
from tests.daemon.running import eventually, serving
from tests.daemon.streams.clean_room import THEN_SILENCE, evidence_of_its_state, sentence
from tests.daemon.streams.webrtc.rig import (
    WhepServer,
    chromium,
    clip_url,
    metric,
    only_loopback,
    reaches,
    recorded,
    scripted_daemon,
    visit,
)
from tests.ingest.films import H264, ffmpeg
from tests.needs import ROOT, footage, program

__all__ = ["only_loopback"]
pytestmark = [pytest.mark.real, pytest.mark.usefixtures("only_loopback")]

CAMERA = "await navigator.mediaDevices.getUserMedia({video: true, audio: true})"


@pytest.mark.thorough
async def test_footage_by_whip_and_whep_ends_in_right_answers_and_clips_that_play(tmp_path, real_workers):
    """Someone comes into a room, while a narrator says that a clean room is in Maryland."""
    picture = ["-ss", 4, "-t", 13, "-i", footage("camera/derived_returning_visitor.mp4")]
    both, camera, microphone = (tmp_path / name for name in ("both.mkv", "camera.y4m", "microphone.wav"))
    codecs = [*H264, "-bf", 0, "-c:a", "libopus", "-ar", 48_000]
    ffmpeg(*picture, *sentence(), *THEN_SILENCE, "-map", "0:v", "-map", "1:a", "-s", "640x360", *codecs, both)
    ffmpeg("-i", both, camera, "-ac", 1, microphone)
    fakes = [f"--use-file-for-fake-video-capture={camera}", f"--use-file-for-fake-audio-capture={microphone}"]
    defaults = {"stages": ["speech", "sightings"], "fps": 1, "languages": ["en"]}

    async def perceived(stream):
        async def seen():
            timeline = await http.get("/api/timeline", params={"stream": stream, "kind": "sighting"})
            return "person" in timeline.text

        evidence = await evidence_of_its_state(http, stream)
        await eventually(seen)
        question = {"question": "Has anyone been seen?", "streams": [stream]}
        assert (await http.post("/api/ask", json=question)).json()["value"] is True
        return evidence

    with WhepServer(tmp_path / "server", "hunter2") as server:
        async with serving(tmp_path / "data", real_workers, defaults=defaults) as http, chromium(http, *fakes) as page:
            assert await page.evaluate(f"async () => publish('/whip/browser', {CAMERA})") == 201
            await asyncio.to_thread(server.publish, both, loop=True)
            (await http.post("/api/streams", json={"name": "relay", "url": server.whep("camera")})).raise_for_status()
            found = await asyncio.gather(perceived("browser"), perceived("relay"))
            assert await page.evaluate("sessions.browser.end()") == 200
            await http.patch("/api/streams/relay", json={"paused": True})
            assert (await reaches(http, "browser", "ended"))["error"] is None
            for evidence in found:
                played = await page.evaluate("url => play(url)", evidence["clip"])
                assert played["seconds"] > 1 and played["pictures"] > 5 and played["sound"] > 0


async def grows(http, page, codec):
    name = f"grows{codec}"
    await page.evaluate(f"publish('/whip/{name}', canvas(160, 90), {{codec: 'video/{codec}'}})")
    began = time.time()
    assert (await recorded(http, name, began, 1))[0][0][1] == 160
    await page.evaluate(f"() => {{Object.assign(sessions.{name}.media.canvas, {{width: 320, height: 180}})}}")

    async def grown():
        return (await recorded(http, name, time.time(), 1))[0][-1][1] == 320

    await eventually(grown)
    await until(lambda: (320, 180) in http.seen)
    assert (await page.evaluate("url => play(url)", clip_url(name, began, time.time())))["seconds"] > 2


async def stands_still(http, page, codec):
    name = f"still{codec}"
    await page.evaluate(f"publish('/whip/{name}', canvas(192, 108), {{codec: 'video/{codec}'}})")
    began = time.time()
    await recorded(http, name, began, 1)
    await page.evaluate(f"sessions.{name}.media.hold()")

    async def is_repeated():
        times = [shown for shown, _ in (await recorded(http, name, time.time(), 8))[0]]
        return sum(shown > times[-1] - 5 for shown in times) in range(2, 15)

    async def moves():
        return len((await recorded(http, name, time.time(), 3))[0]) > 10

    await eventually(is_repeated)
    await page.evaluate(f"sessions.{name}.media.move()")
    await eventually(moves)
    # A browser that a busy machine held up has really been away.
    outages = await metric(http, "framelore_stream_outages_total", stream=name)
    assert outages == 0 or await page.evaluate("longestLapse") > 2
    assert (await page.evaluate("url => play(url)", clip_url(name, began, time.time())))["seconds"] > 10


async def test_a_picture_that_grows_or_stands_still_is_kept_in_either_codec(tmp_path):
    async with scripted_daemon(tmp_path) as http, chromium(http) as page, asyncio.TaskGroup() as group:
        for case in (grows, stands_still):
            for codec in ("H264", "VP8"):
                group.create_task(case(http, page, codec))


async def test_a_page_of_another_site_can_publish_with_the_token_and_not_without(tmp_path):
    async with scripted_daemon(tmp_path, token="sesame") as http, chromium(http) as page:
        await visit(page, f"http://localhost:{http.base_url.port}/healthz")
        publish = f"token => publish('{http.base_url.join('/whip/guest')}', canvas(160, 90), {{token}})"
        assert [await page.evaluate(publish, token) for token in ("wrong", "sesame")] == [401, 201]
        await reaches(http, "guest", "live")
        assert await page.evaluate("sessions.guest.end()") == 200
        await reaches(http, "guest", "ended")


async def publish_a_camera(data):
    # With no network, Chromium has no address of its own unless it is allowed loopback.
    async with scripted_daemon(data) as http, chromium(http, "--allow-loopback-in-peer-connection") as page:
        assert await page.evaluate(f"async () => publish('/whip/desk', {CAMERA})") == 201
        assert (await recorded(http, "desk", time.time(), 1))[1] == {"video", "audio"}


async def test_a_browser_can_publish_on_a_machine_with_no_network(tmp_path):
    code = f"import asyncio, {__name__} as test; asyncio.run(test.publish_a_camera({str(tmp_path)!r}))"
    alone = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    script = ["sh", "-c", '"$0" link set lo up && exec "$@"', program("ip"), sys.executable, "-c", code]
    assert await (await asyncio.create_subprocess_exec(*alone, *script, cwd=ROOT)).wait() == 0

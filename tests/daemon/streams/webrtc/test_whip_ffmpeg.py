"""FFmpeg's own WHIP output, as PyAV has it, publishing to a daemon with scripted models."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress

import av
import pytest

from tests.daemon.running import eventually
from tests.daemon.streams.webrtc.rig import only_loopback, reaches, scripted_daemon

__all__ = ["only_loopback"]
pytestmark = [pytest.mark.real, pytest.mark.usefixtures("only_loopback")]

# Each frame is noise, and a key frame of over 512 packets.
PUBLISH = """
import itertools, os, sys, time
import av

with av.open(sys.argv[1], "w", "whip", options={"pkt_size": "300", "handshake_timeout": "60000"}) as output:
    video = output.add_stream("libx264", 1, {"preset": "ultrafast", "tune": "zerolatency", "qp": "10", "g": "1"})
    video.width, video.height = 640, 360
    for count in itertools.count():
        frame = av.VideoFrame(640, 360, "yuv420p")
        for plane in frame.planes:
            plane.update(os.urandom(plane.buffer_size))
        frame.pts = count
        [packet] = video.encode(frame)
        assert packet.size > 512 * 300
        output.mux(packet)
        time.sleep(1)
"""


@asynccontextmanager
async def publishing(url):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", PUBLISH, url)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def test_ffmpeg_9_publishes_large_frames_and_8_is_told_why_it_cannot(tmp_path):
    async with scripted_daemon(tmp_path) as http, publishing(str(http.base_url.join("/whip/desk"))):
        if av.library_versions["libavformat"] < (63,):
            error = (await reaches(http, "desk", "down"))["error"]
            assert "P-224" in error and "FFmpeg 9" in error
        else:

            async def seen():
                return http.seen

            assert (await eventually(seen))[0] == (640, 360)

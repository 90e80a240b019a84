"""Real footage from a real server, by each way that a camera has, through one daemon with the real models."""

import asyncio

import av
import pytest

from tests.daemon.running import pictures_in, serving
from tests.daemon.streams.clean_room import THEN_SILENCE, evidence_of_its_state, sentence
from tests.ingest.films import H264, Clip, ffmpeg
from tests.servers.certificates import certificate
from tests.servers.mediamtx import MediaMtx, with_tls, with_udp

PASSWORD = "s3cret@#!"
H265 = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "keyint=10:open-gop=0:log-level=none:pools=1")


@pytest.fixture
def films(tmp_path):
    """The sentence that says where the clean room is. The high stream has no sound, as with many cameras."""
    source = (*sentence(), "-r", 10)
    ffmpeg(*source, *H264, "-g", 10, *THEN_SILENCE, tmp_path / "aac.mp4")
    ffmpeg(
        "-i", tmp_path / "aac.mp4", "-c:v", "copy", "-c:a", "pcm_mulaw", "-ac", 1, "-ar", 8000, tmp_path / "g711.mov"
    )
    ffmpeg(*source, *H265, "-s", "160x90", *THEN_SILENCE, tmp_path / "low.mp4")
    ffmpeg(*source, *H265, "-s", "640x360", "-an", tmp_path / "high.mp4")
    return tmp_path


async def answer_and_clip(http, stream):
    evidence = await evidence_of_its_state(http, stream)
    assert pictures_in((await http.get(evidence["frame"])).content) == 1
    return Clip((await http.get(evidence["clip"])).content)


def recorded_widths(data, stream):
    widths = set()
    for path in data.glob(f"*/{stream}/*[0-9].ts"):
        with av.open(path) as segment:
            widths.add(segment.streams.video[0].codec_context.width)
    return widths


@pytest.mark.thorough
async def test_each_way_ends_in_a_right_answer_and_a_clip_that_plays(tmp_path, films, real_workers, capfd):
    own = certificate(tmp_path, "ipcam")
    with MediaMtx(tmp_path, PASSWORD, rtspAuthMethods=["digest"], **with_tls(own), **with_udp()) as server:
        files = {"plain": "aac.mp4", "g711": "g711.mov", "low": "low.mp4", "high": "high.mp4"}
        urls = {path: server.publish(films / name, path, loop=True) for path, name in files.items()}
        streams = {
            "tcp": {"url": urls["plain"]},
            "udp": {"url": urls["g711"], "transport": "udp"},
            "tls": {"url": server.tls_url("plain"), "ca_file": own},
            "pair": {"url": urls["low"], "record_url": urls["high"]},
        }
        defaults = {"stages": ["speech"], "languages": ["en"], "fps": 1}
        async with serving(tmp_path / "data", real_workers, streams=streams, defaults=defaults) as http:
            results = await asyncio.gather(*(answer_and_clip(http, name) for name in streams))
            readers = server.readers()

    assert {("plain", "rtsp", "TCP"), ("g711", "rtsp", "UDP"), ("plain", "rtsps", "TCP")} <= readers
    for clip in results:
        assert clip.codecs == ["h264", "aac"] and len(clip.images) > 10 and clip.loudness > 0.05
    assert 640 in recorded_widths(tmp_path / "data", "pair")
    assert "s3cret" not in "".join(capfd.readouterr())

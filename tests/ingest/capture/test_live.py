"""Live sources in real time: files, and RTSP from a real server."""

import asyncio
import socket
import threading
import time
from contextlib import aclosing, asynccontextmanager
from itertools import pairwise

import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture import queue
from framelore.ingest.capture.live import play_live
from framelore.ingest.sources import ffmpeg as network
from framelore.ingest.types.media import Connected, Cue, Frame, Lost, Shed, Sound
from tests.ingest.films import H264, Clip, ffmpeg, film, number, of_kind
from tests.needs import PATIENCE, footage, free_port
from tests.servers.mediamtx import MediaMtx

pytestmark = pytest.mark.usefixtures("nothing_shed")

PASSWORD = "s3cret@#!"


class Viewer:
    def __init__(self, held, media):
        self.footage, self.media, self.items = held, media, []

    async def until(self, kind, count=1):
        async with asyncio.timeout(PATIENCE):
            while count:
                self.items.append(await anext(self.media))
                count -= isinstance(self.items[-1], kind)
        return self.items[-1]


@asynccontextmanager
async def watching(folder, url, not_before=0, **settings):
    settings = StreamSettings(url=str(url), **settings)
    held = Footage(folder / "clips", lambda _: settings)
    async with aclosing(play_live("door", settings, held, not_before)) as media:
        yield Viewer(held, media)


def only_rises(items):
    return all(a.time < b.time for kind in (Frame, Sound) for a, b in pairwise(of_kind(kind, items)))


async def test_a_file_plays_once_at_its_own_pace_and_not_before_the_time_given(tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:01,500\nHello\n")
    path, began = film(tmp_path / "a.mp4", 2, *H264), time.time()
    async with watching(tmp_path, path, not_before=began + 1000) as viewer:
        items = [item async for item in viewer.media]

    frames, [cue] = of_kind(Frame, items), of_kind(Cue, items)
    assert time.time() - began > 1.8
    assert items[0] == Connected(began + 1000, frozenset({"sight", "hearing"})) and not of_kind(Lost, items)
    assert [number(frame.image) for frame in frames] == list(range(0, 20, 2))
    assert only_rises(items) and min(item.time for item in items) == began + 1000
    assert (cue.text, cue.time - frames[0].time) == ("Hello", pytest.approx(1, abs=0.01))


async def test_a_rotated_file_is_upright_in_the_buffer_too(tmp_path):
    ffmpeg("-i", footage("formats/h264_rotated90_selfie.mp4"), "-t", 1, "-c", "copy", tmp_path / "short.mp4")
    async with watching(tmp_path, tmp_path / "short.mp4") as viewer:
        seen = await viewer.until(Frame, 2)
    kept = await viewer.footage.frame("door", seen.time)
    assert kept.image.shape == seen.image.shape == (480, 640, 3)
    assert np.abs(kept.image.astype(int) - seen.image).mean() < 5


async def test_recording_goes_on_while_nobody_reads(tmp_path, monkeypatch):
    monkeypatch.setitem(queue.MAX_WAIT, "sight", 0.5)
    async with watching(tmp_path, film(tmp_path / "a.mp4", 3, *H264, "-g", "5")) as viewer:
        start = (await viewer.until(Connected)).time
        async with asyncio.timeout(PATIENCE):
            while not list(tmp_path.glob("clips/door/*-*.ts")):
                await asyncio.sleep(0.1)
        frame = await viewer.until(Frame)

    # Some may have been shed even before the connection was read.
    sheds = of_kind(Shed, viewer.items)
    assert all(shed.sense == "sight" and shed.end < frame.time for shed in sheds)
    assert number(frame.image) == sum(shed.count for shed in sheds) >= 20
    assert Clip(await viewer.footage.clip("door", start, start + 9)).numbers == list(range(30))


@pytest.mark.parametrize(
    ("url", "cause"),
    [("gone.mp4", "No such file"), ("rtps://me:s3cret@127.0.0.1/a", "rtsp://"), ("me:s3cret@127.0.0.1/a", "rtsp://")],
)
async def test_what_can_never_play_is_an_error(tmp_path, url, cause):
    with pytest.raises(InputError, match=cause) as raised:
        async with watching(tmp_path, url) as viewer:
            await viewer.until(Lost)
    assert "s3cret" not in str(raised.value)


@pytest.mark.real
async def test_real_footage_over_rtsp_gives_the_last_second_while_it_runs(tmp_path):
    before = set(threading.enumerate())
    with MediaMtx(tmp_path, PASSWORD) as server:
        url = server.publish(footage("speech_video/nasa_webb_cleanroom.mp4"), loop=True)
        async with watching(tmp_path, url) as viewer:
            newest = await viewer.until(Frame, 10)
            assert newest.time < time.time() + 1
            assert np.array_equal((await viewer.footage.frame("door", newest.time)).image, newest.image)
            clip = Clip(await viewer.footage.clip("door", newest.time - 1, newest.time))
            threads = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("live")]

    assert viewer.items[0].senses == {"sight", "hearing"} and only_rises(viewer.items)
    assert max(np.abs(sound.samples).max() for sound in of_kind(Sound, viewer.items)) > 0.05
    assert clip.codecs == ["h264", "aac"] and len(clip.images) > 20
    assert all("-" in path.name for path in tmp_path.glob("clips/door/*"))
    for thread in threads:
        thread.join(PATIENCE)
    assert threads and not any(thread.is_alive() for thread in threads)


@pytest.mark.real
async def test_a_camera_comes_back_after_a_stall_and_after_its_server_died(tmp_path, capfd):
    first = film(tmp_path / "a.mov", 60, *H264, "-g", "5", "-c:a", "pcm_mulaw", "-ar", "8000")
    second = film(tmp_path / "b.mp4", 60, *H264, "-g", "5", "-s", "96x64", sound=False)
    with MediaMtx(tmp_path, PASSWORD) as server:
        async with watching(tmp_path, server.publish(first, loop=True)) as viewer:
            before = await viewer.until(Frame, 12)
            server.freeze()
            stall = await viewer.until(Lost)
            server.thaw()
            await viewer.until(Frame, 3)
            server.stop()
            death = await viewer.until(Lost)
            server.start()
            server.publish(second, loop=True)
            back, after = await viewer.until(Connected), await viewer.until(Frame, 3)

    assert "stalled" in stall.reason and "closed" in death.reason
    assert back.senses == {"sight"} and after.image.shape == (64, 96, 3)
    assert before.time <= stall.time < death.time < back.time <= after.time and only_rises(viewer.items)
    assert await viewer.footage.frame("door", stall.time + 2) is None
    for frame in (before, after):
        assert number((await viewer.footage.frame("door", frame.time)).image) == number(frame.image)
    clip = Clip(await viewer.footage.clip("door", before.time - 2, before.time))
    assert clip.codecs == ["h264", "aac"] and clip.beeps
    assert "s3cret" not in "".join(capfd.readouterr())


@pytest.mark.real
async def test_each_refusal_names_its_cause_and_never_the_password(tmp_path, capfd, monkeypatch):
    with MediaMtx(tmp_path, PASSWORD) as server, socket.create_server(("127.0.0.1", 0)) as mute:
        causes = {
            server.url(password="s3cret-but-wrong"): "refused the password",
            server.url("elsewhere"): "no such stream",
            f"rtsp://me:s3cret@127.0.0.1:{free_port()}/a": "connection was refused",
            f"rtsp://me:s3cret@127.0.0.1:{mute.getsockname()[1]}/a": "did not answer",
        }
        for url, cause in causes.items():
            if cause == "did not answer":
                monkeypatch.setattr(network, "OPEN_TIMEOUT", 0.3)
            async with watching(tmp_path, url) as viewer:
                reason = (await viewer.until(Lost)).reason
            assert cause in reason and "s3cret" not in reason
    assert "s3cret" not in "".join(capfd.readouterr())

"""A broadcast that goes off air without hanging up, or for long, is neither lost for good nor asked without rest."""

import itertools
import threading
import time

import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.capture.receiver import Backoff
from framelore.ingest.sources import byte_streams, http, http_client
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.registry import find_source
from framelore.ingest.types.media import Lost, Sound
from tests.ingest.capture.test_live import only_rises, watching
from tests.ingest.films import H264, film
from tests.ingest.sources.test_broadcasts import side_by_side
from tests.servers.broadcasts import LivePlaylist, Site, Station, cut, page

PADDING = (b"\x47\x1f\xff\x10" + b"\xff" * 184) * 7


def endlessly(chunk):
    while True:
        time.sleep(0.02)
        yield chunk


def waits(backoff, seconds, costly):
    """Of an outage that lasts so long."""
    found = []
    while seconds > 0:
        found.append(backoff.after(0, 0, costly))
        seconds -= found[-1]
    return found


def test_a_costly_source_is_asked_less_often_the_longer_it_is_away():
    assert waits(Backoff(), 30, costly=True) == waits(Backoff(), 30, costly=False) == [0.5, 1, 2, 4, 5, 5, 5, 5, 5]
    assert max(waits(Backoff(), 86_400, costly=False)) == 5
    day = waits(backoff := Backoff(), 86_400, costly=True)
    assert len(day) < 800 and max(day) == 120
    assert backoff.after(3600, 3600, costly=True) == 0.5


def test_an_address_is_costly_for_as_long_as_it_is_a_page(tmp_path, monkeypatch):
    def off_air(*_):
        raise Outage("not on air")

    monkeypatch.setattr(http, "find_on_page", off_air)
    with Site(tmp_path) as site:
        source = find_source("tv", StreamSettings(url=site.url("tv")))
        for route, costly in [(None, False), (page("a"), True), (lambda _: (429, {}, b""), True), ("noise", False)]:
            site.url("tv", route)
            with pytest.raises(Outage), source.connect(threading.Event()):
                pass
            assert source.is_costly == costly


async def test_a_playlist_that_trickles_in_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_DOWNLOAD_SECONDS", 0.2)
    with Site(tmp_path) as site:
        url = site.url("slow", lambda _: (200, {}, itertools.chain([b"#EXTM3U"], endlessly(b"\n" * 64))))
        async with watching(tmp_path, url) as viewer:
            assert "too slowly" in (await viewer.until(Lost)).reason


async def test_a_placeholder_for_a_broadcast_is_an_outage_that_ends(tmp_path, monkeypatch, every_loss_is_told):
    monkeypatch.setattr(byte_streams, "MAX_EMPTY_SECONDS", 1)
    monkeypatch.setattr(http, "MAX_SKIP_SECONDS", 0.5)
    radio = film(tmp_path / "a.mp3", 60, picture=False)
    new, old = (
        film(tmp_path / "a.ts", 1, "-output_ts_offset", start, picture=False).read_bytes() for start in (0, 3600)
    )

    async def padding():
        url = site.url("padded", lambda _: (200, {}, itertools.chain([new * 4], endlessly(PADDING))))
        async with watching(tmp_path / "padded", url) as viewer:
            assert "no picture or sound" in (await viewer.until(Lost)).reason

    async def recorded_notice():
        async with watching(tmp_path / "notice", site.url("notice", station := Station(radio))) as viewer:
            await viewer.until(Sound)
            site.url("notice", new)
            station.hang_up()
            assert "gives a file" in (await viewer.until(Lost, 2)).reason
            site.url("notice", station)
            await viewer.until(Sound)

    async def stated_length():
        """After its reboot, a camera's stamps lie long before where a file would go on."""
        bodies = itertools.chain([[old]], (endlessly(new) for _ in itertools.count()))
        url = site.url("length", lambda _: (200, {"Content-Length": 2**31 - 1}, next(bodies)))
        async with watching(tmp_path / "length", url) as viewer:
            await viewer.until(Lost)
            await viewer.until(Sound)
        assert only_rises(viewer.items)

    async def useless_segments():
        """The sound that is wanted is missing from some, and the playlist goes on listing them."""
        playlist = LivePlaylist(cut(radio, tmp_path / "hls"))
        mute = film(tmp_path / "mute.ts", 1, *H264, sound=False).read_bytes()
        for segment in playlist.segments[1:4]:
            site.url(f"hls/{segment.uri}", mute)
        async with watching(tmp_path / "useless", site.url("hls/live.m3u8", playlist), variant="audio") as viewer:
            assert "no picture or sound" in (await viewer.until(Lost)).reason
            assert isinstance(await viewer.until(Lost | Sound), Sound)

    with Site(tmp_path) as site:
        await side_by_side(padding(), recorded_notice(), stated_length(), useless_segments())


@pytest.mark.parametrize(("content", "cause"), [(None, r"can't be had \(404\)"), (b"no media", "no segment")])
def test_a_recording_none_of_whose_segments_play_is_down_and_is_tried_afresh(tmp_path, content, cause):
    cut(film(tmp_path / "show.mp4", 2, *H264, "-g", 10), tmp_path / "vod")
    whole = {path: path.read_bytes() for path in (tmp_path / "vod").glob("*.ts")}
    for path in whole:
        path.write_bytes(content) if content else path.unlink()
    with Site(tmp_path) as site:
        source = find_source("door", StreamSettings(url=site.url("vod/all.m3u8")))
        with pytest.raises(Outage, match=cause), source.connect(threading.Event()):
            pass
        assert not source.plays_once
        for path, segment in whole.items():
            path.write_bytes(segment)
        with source.connect(threading.Event()) as connection:
            assert next(connection.arrivals).size

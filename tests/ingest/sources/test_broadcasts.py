"""Broadcasts in real time, from servers on loopback. The cases of a test run side by side."""

import asyncio
import subprocess
import threading
import time
from fractions import Fraction
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import quote

import av
import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources import libsrt, pacing, ytdlp
from framelore.ingest.sources.registry import find_source
from framelore.ingest.types.media import Connected, Frame, Lost, Shed, Sound
from framelore.models.skills import SAMPLE_RATE
from tests.ingest.capture.test_live import only_rises, watching
from tests.ingest.films import H264, Clip, beeps, ffmpeg, film, number, of_kind
from tests.needs import PATIENCE, free_port, program
from tests.servers.broadcasts import LivePlaylist, MjpegCamera, Site, Station, broadcasting, cut, page, redirect
from tests.servers.certificates import certificate
from tests.servers.mediamtx import MediaMtx

pytestmark = pytest.mark.usefixtures("nothing_shed")

SECRET = "s3cret"
ODD = f'{SECRET} @:/#?%"ü'
FMP4 = ("-hls_segment_type", "fmp4")
MASTER = """#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="en",LANGUAGE="en",DEFAULT=YES,URI="missing.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="de",LANGUAGE="de-DE",URI="{sound}"
#EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=1920x1080,AUDIO="a"
missing.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=90000,RESOLUTION=192x128,AUDIO="a"
{picture}
"""


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Numbered frames with a key frame each second, and beeps."""
    return film(tmp_path_factory.mktemp("show") / "show.mp4", 120, *H264, "-g", 10)


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(autouse=True)
def no_secret_in_any_output(capfd):
    yield
    assert SECRET not in "".join(capfd.readouterr())


def numbers(items):
    return [number(frame.image) for frame in of_kind(Frame, items)]


def assert_whole(items):
    """Every sampled frame came once, in order, at its own distance from the others."""
    seen, frames = numbers(items), of_kind(Frame, items)
    assert all(0 < b - a <= 3 for a, b in pairwise(seen)), seen
    assert np.ptp([frame.time - shown / 10 for frame, shown in zip(frames, seen, strict=True)]) < 0.6
    assert only_rises(items) and not of_kind(Shed, items)


def assert_in_step(items):
    """A beep begins with each tenth frame."""
    frames = of_kind(Frame, items)
    second = frames[-1].time - number(frames[-1].image) / 10
    heard = [
        sound.time + at for sound in of_kind(Sound, items) for at in beeps(sound.samples, SAMPLE_RATE) if at > 0.01
    ]
    assert heard and all(abs((at - second + 0.5) % 1 - 0.5) < 0.15 for at in heard), (second, heard)


async def side_by_side(*cases):
    failures = [one for one in await asyncio.gather(*cases, return_exceptions=True) if one]
    if failures:
        raise BaseExceptionGroup("some cases failed", failures)


async def test_hls_of_each_make_arrives_whole_in_step_and_at_its_air_time(tmp_path, site, show):
    async def plays(name, url, playlist, **settings):
        async with watching(tmp_path / name, url, **settings) as viewer:
            last = await viewer.until(Frame, 22)
            clip = Clip(await viewer.footage.clip("door", last.time - 3, last.time))
        assert not of_kind(Lost, viewer.items), name
        assert_whole(viewer.items)
        assert_in_step(viewer.items)
        assert clip.codecs == ["h264", "aac"] and len(clip.images) > 20 and clip.beeps
        aired = playlist.began - playlist.delay + number(last.image) / 10
        assert last.time == pytest.approx(aired, abs=0.15 if playlist.dated else 3), name

    def live(name, *options, **how):
        playlist = LivePlaylist(cut(show, tmp_path / name, *options), **how)
        return name, site.url(f"{name}/live.m3u8", playlist), playlist

    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "key.info").write_text(f"../key\n{tmp_path / 'key'}\n")
    _, picture, seen = live("picture", "-an", *FMP4, delay=30)
    _, sound, heard = live("sound", "-vn", *FMP4, delay=30)
    cases = [
        plays(*live("ts", delay=30)),
        plays(*live("undated", dated=False)),
        plays(*live("fmp4", *FMP4)),
        plays(*live("ranges", "-hls_flags", "single_file")),
        plays(*live("aes", "-hls_key_info_file", tmp_path / "key.info")),
        plays("apart", site.url("master.m3u8", MASTER.format(picture=picture, sound=sound)), seen, languages=["de"]),
    ]
    seen.began = heard.began = time.time()
    await side_by_side(*cases)


async def test_hls_stores_nothing_twice_over_stalls_outages_restarts_and_breaks(tmp_path, site, show):
    segments = cut(show, tmp_path / "ts")
    small = film(tmp_path / "small.mp4", 4, *H264, "-g", 10, "-s", "96x64", "-ar", 44100)

    def live(name, segments=segments, **how):
        playlist = LivePlaylist(segments, **how)
        return tmp_path / name, site.url(f"ts/{name}.m3u8?token={SECRET}", playlist), playlist

    async def stalls(folder, url, playlist):
        async with watching(folder, url) as viewer:
            await viewer.until(Frame, 3)
            playlist.frozen_at = time.time()
            assert "stopped advancing" in (await viewer.until(Lost)).reason
            playlist.frozen_at = None
            await viewer.until(Frame, 10)
            playlist.status = 503
            assert "503" in (await viewer.until(Lost, 2)).reason
            playlist.status = 200
            await viewer.until(Frame, 10)
        # What was missed was still in the playlist.
        assert all(0 < b - a <= 4 for a, b in pairwise(numbers(viewer.items))), numbers(viewer.items)
        assert only_rises(viewer.items) and len(of_kind(Connected, viewer.items)) == 3

    async def restarts(folder, url, playlist):
        async with watching(folder, url) as before:
            await before.until(Frame, 6)
        # A playlist that stands still offers only what was stored.
        playlist.frozen_at = playlist.began + numbers(before.items)[-1] // 10 + 1.01
        async with watching(folder, url) as after:
            await after.until(Lost)
            playlist.frozen_at = None
            await after.until(Frame, 6)
        assert max(numbers(before.items)) < min(numbers(after.items)) and only_rises(before.items + after.items)

    async def breaks(name, *options):
        """An insert of another size and sample rate, with stamps of its own. Then the playlist ends."""
        main, insert = cut(show, tmp_path / name, *options), cut(small, tmp_path / name / "insert", *options)
        for segment in insert:
            segment.uri = f"insert/{segment.uri}"
        if insert[0].init_section:
            for segment in insert:
                segment.init_section.uri = "insert/init.mp4"
        insert[0].discontinuity = main[2].discontinuity = True
        url = site.url(f"{name}/live.m3u8", LivePlaylist([*main[:2], *insert[:2], *main[2:4]]))
        async with watching(tmp_path / name, url) as viewer:
            assert "has ended" in (await viewer.until(Lost, 2)).reason
        frames = of_kind(Frame, viewer.items)
        assert [frame.image.shape[1] for frame in frames].count(96) >= 9 and numbers(frames)[-1] >= 38
        assert 5.5 < frames[-1].time - frames[0].time < 7 and only_rises(viewer.items)

    async def encoder_begins_again(folder, url, playlist):
        playlist.began = time.time() - 50
        async with watching(folder, url) as viewer:
            await viewer.until(Frame, 3)
            playlist.began = None
            while number((await viewer.until(Frame)).image) > 400:
                pass
        assert only_rises(viewer.items)

    async def recording():
        cut(small, tmp_path / "vod")
        async with watching(tmp_path / "vod", site.url("vod/all.m3u8")) as viewer:
            items = [item async for item in viewer.media]
        assert_whole(items)
        assert numbers(items)[0] == 0 and numbers(items)[-1] >= 38 and not of_kind(Lost, items)
        async with watching(tmp_path / "vod", site.url("vod/all.m3u8")) as viewer:
            [again] = [item async for item in viewer.media]
        assert "may hold already" in again.reason

    await side_by_side(
        *(case(*live(f"{case.__name__}{dated}", dated=dated)) for case in (stalls, restarts) for dated in (0, 1)),
        breaks("breaks"),
        breaks("mp4breaks", *FMP4),
        encoder_begins_again(*live("again", dated=False)),
        recording(),
    )


@pytest.mark.parametrize("lapse", [0, 4])
def test_a_stations_opening_burst_is_dated_as_it_aired(monkeypatch, lapse):
    def arrivals():
        """20 s at once, and then in real time. The machine stands still after the first 5."""
        nonlocal now, missed
        for position in range(300):
            if position == 50:
                now, missed = now + lapse, lapse
            now = max(now + 0.001, aired + position / 10)
            packet = av.Packet(bytes([position % 256]))
            packet.pts, packet.dts, packet.time_base = position, position, Fraction(1, 10)
            yield packet

    aired, now, missed = 1000, 1020, 0
    monkeypatch.setattr(pacing, "time", SimpleNamespace(time=lambda: now))
    monkeypatch.setattr(pacing, "run_time", lambda: now - missed)
    clock = pacing.BroadcastClock(0)
    kept = [packet.pts for packet in pacing.OpeningBurst(clock).trim(arrivals(), threading.Event())]
    assert clock.burst_end.arrival - clock.burst_end.shown == pytest.approx(aired, abs=0.3)
    assert kept == list(range(kept[0], 300)) and kept[0] / 10 == pytest.approx(13 + lapse, abs=0.5)


async def test_radio_mjpeg_and_files_over_http(tmp_path, site, show, every_loss_is_told):
    async def radio(suffix, listed):
        # The pitch tells the time: it rises by 20 Hz a second.
        sweep = "aevalsrc='0.5*sin(2*PI*(300*t+10*t*t))':s=22050"
        await asyncio.to_thread(ffmpeg, "-f", "lavfi", "-i", sweep, "-t", 100, tmp_path / f"radio.{suffix}")
        station = Station(tmp_path / f"radio.{suffix}", burst=20)
        url = site.url(f"{suffix}.list", listed.format(dead=site.url("dead"), live=site.url(suffix, station)))
        async with watching(tmp_path / suffix, url) as viewer:
            assert (await viewer.until(Sound)).time < time.time() - 2
            while (await viewer.until(Sound)).time < station.began + 23:
                pass
            station.hang_up()
            lost = await viewer.until(Lost)
            while (await viewer.until(Sound)).time < lost.time + 3:
                pass
        sounds = [sound for sound in of_kind(Sound, viewer.items) if len(sound.samples) > 2000]
        pitches = [np.abs(np.fft.rfft(sound.samples, 4 * SAMPLE_RATE)).argmax() / 4 for sound in sounds]
        assert pitches == sorted(pitches) and only_rises(viewer.items)
        late = [one.time - station.began - (pitch - 300) / 20 for one, pitch in zip(sounds, pitches, strict=True)]
        # A reader that falls behind steps forward, and tells of that as shed.
        shed = sum(one.end - one.time for one in of_kind(Shed, viewer.items))
        assert min(late) > -3 and late[0] < 3 and (shed or max(late) < 3), (suffix, late)

    async def mjpeg(digest):
        camera = await asyncio.to_thread(MjpegCamera, show, 2, ("ad min", ODD), digest)
        url = site.url(f"cam{digest}", camera, login=f"ad%20min:{quote(ODD, safe='')}@")
        async with watching(tmp_path / f"cam{digest}", url) as viewer:
            last = await viewer.until(Frame, 6)
            camera.awake.clear()
            assert "stalled" in (await viewer.until(Lost)).reason
            camera.awake.set()
            await viewer.until(Frame, 2)
        first = of_kind(Frame, viewer.items)[0]
        assert last.time - first.time > 1.5 and only_rises(viewer.items)
        assert Clip(await viewer.footage.clip("door", first.time, last.time)).images

    async def file():
        await asyncio.to_thread(film, tmp_path / "short.mp4", 3, *H264, "-crf", 1, "-s", "640x480")
        async with watching(tmp_path / "file", site.url("short.mp4")) as viewer:
            items = [item async for item in viewer.media]
        assert_whole(items)
        assert numbers(items)[-1] >= 27 and not of_kind(Lost, items)

    await side_by_side(
        radio("mp3", "[playlist]\nNumberOfEntries=2\nFile1={dead}\nTitle1=A b\nFile2={live}\n"),
        radio("aac", "#EXTM3U\n#EXTINF:-1,Test\n{live}\n"),
        radio("ogg", "{live}\r\n"),
        mjpeg(digest=False),
        mjpeg(digest=True),
        file(),
    )


async def test_headers_and_passwords_stay_with_their_host(tmp_path, site, show):
    authority = certificate(tmp_path, "authority")
    with Site(tmp_path, certificate(tmp_path, "home", authority)) as home:
        playlist = LivePlaylist(cut(show, tmp_path / "ts"))

        def guarded(request):
            if not request.headers["Authorization"]:
                return 401, {"WWW-Authenticate": "Basic"}, b""
            return redirect(site.url("ts/live.m3u8", playlist))(request)

        url = home.url("live", guarded, login=f"me:{SECRET}@")
        headers = {"X-Key": SECRET, "Cookie": f"a={SECRET}", "Referer": "https://tv.example/"}
        async with watching(tmp_path, url, headers=headers, ca_file=authority) as viewer:
            await viewer.until(Frame)
        async with watching(tmp_path, url, headers=headers) as viewer:
            assert "certificate was not accepted" in (await viewer.until(Lost)).reason

    assert [sent["X-Key"] for _, sent in home.requests] == [SECRET] * 2
    assert {sent["Referer"] for _, sent in site.requests} == {"https://tv.example/"}
    assert not any(sent[name] for _, sent in site.requests for name in ("X-Key", "Cookie", "Authorization"))
    assert SECRET not in repr(StreamSettings(headers=headers))


async def test_each_refusal_names_its_cause_and_no_local_file_is_read(tmp_path, site, show, monkeypatch):
    def playlist(*lines):
        return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:1", *lines])

    def keyed(key):
        return playlist(f"#EXT-X-KEY:{key}", "#EXTINF:1,", "ts/all0.ts")

    monkeypatch.setattr(ytdlp.importlib.util, "find_spec", lambda _: None)
    cut(show, tmp_path / "ts", "-t", 2)
    local, widevine = (tmp_path / "ts/all0.ts").as_uri(), "urn:uuid:edef8ba9-79d6-4ace-a3c8-27dcd51d21ed"
    camera = MjpegCamera(tmp_path / "ts/all0.ts", login=("me", "other"), digest=True)
    cenc = ("-encryption_scheme", "cenc-aes-ctr", "-encryption_key", "0" * 32, "-encryption_kid", "0" * 32)
    ffmpeg("-i", show, "-t", 1, "-c", "copy", *cenc, tmp_path / "cenc.mp4")
    causes = [
        (keyed(f'METHOD=SAMPLE-AES-CTR,URI="data:,x",KEYFORMAT="{widevine}"'), "DRM (Widevine)"),
        (keyed('METHOD=SAMPLE-AES,URI="skd://a",KEYFORMAT="com.apple.streamingkeydelivery"'), "DRM (FairPlay)"),
        (keyed('METHOD=SAMPLE-AES,URI="data:,x",KEYFORMAT="com.microsoft.playready"'), "DRM (PlayReady)"),
        (keyed('METHOD=SAMPLE-AES,URI="key"'), "DRM (SAMPLE-AES)"),
        (playlist('#EXT-X-MAP:URI="cenc.mp4"', "#EXTINF:1,", "cenc.mp4"), "DRM (Common Encryption)"),
        (f'<?xml version="1.0"?><MPD><ContentProtection schemeIdUri="{widevine}"/></MPD>', "DRM (Widevine)"),
        ('<?xml version="1.0"?><MPD></MPD>', "DASH"),
        (keyed(f'METHOD=AES-128,URI="{site.url("key", b"short")}"'), "key does not fit"),
        (keyed(f'METHOD=AES-128,URI="{local}"'), "not an http(s) address"),
        (playlist("#EXTINF:1,", local), "not an http(s) address"),
        (playlist("#EXT-X-STREAM-INF:BANDWIDTH=1", local), "not an http(s) address"),
        (f"[playlist]\nFile1={local}\n", "not an http(s) address"),
        (redirect(local), "not an http(s) address"),
        (f"ffconcat version 1.0\nfile '{local}'\n", "known format"),
        (playlist("#EXTINF:soon,", "a.ts"), "damaged"),
        (redirect(""), "circle"),
        (camera.jpegs[0], "one still picture"),
        (camera, "refused the password"),
        (page("a.m3u8"), "framelore[pages]"),
        (None, "no such stream"),
    ]

    async def refused(index, route, cause):
        url = site.url(f"{index}?key={SECRET}", route, login=f"me:{SECRET}@")
        async with watching(tmp_path / f"held{index}", url, headers={"X-Key": SECRET}) as viewer:
            lost = await viewer.until(Lost | Connected)
        assert cause in lost.reason and SECRET not in lost.reason

    await side_by_side(*(refused(index, *case) for index, case in enumerate(causes)))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"http://me:{SECRET}/x@127.0.0.1/a", "%2F"),
        (f"srt://127.0.0.1?streamid={SECRET}", "a port"),
        (f"srt://127.0.0.1:9?passphrase={SECRET}", "10 to 79"),
        (f"ftp://me:{SECRET}@127.0.0.1/a", "whep://"),
    ],
)
def test_an_address_that_can_never_play_is_an_error(url, cause):
    with pytest.raises(InputError, match=cause) as raised:
        find_source("tv", StreamSettings(url=url))
    assert SECRET not in str(raised.value) and "streams.tv.url" in str(raised.value)


def test_srt_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setattr(libsrt, "NAMES", ())
    with pytest.raises(InputError, match="apt install libsrt"):
        libsrt.library.__wrapped__()


@pytest.mark.real
async def test_a_page_is_resolved_again_when_its_address_expires(tmp_path, site, show, every_loss_is_told):
    playlist = LivePlaylist(cut(show, tmp_path / "ts"))
    url = site.url(f"watch?id={SECRET}", page(site.url("ts/first.m3u8", playlist)))
    async with watching(tmp_path, url, headers={"Referer": "https://tv.example/"}) as viewer:
        await viewer.until(Frame, 3)
        site.routes |= {"ts/first.m3u8": lambda _: (403, {}, b""), "watch": page(site.url("ts/next.m3u8", playlist))}
        assert "403" in (await viewer.until(Lost)).reason
        await viewer.until(Frame, 3)
    assert only_rises(viewer.items) and numbers(viewer.items) == sorted(set(numbers(viewer.items)))
    assert {sent["Referer"] for _, sent in site.requests} == {"https://tv.example/"}


@pytest.mark.real
async def test_rtmp_and_srt_come_back_after_a_stall_and_name_what_is_refused(tmp_path, show):
    authority, passphrase, port = certificate(tmp_path, "authority"), SECRET * 2, free_port()
    settings = broadcasting(certificate(tmp_path, "server", authority))
    rtmp, rtmps, srt = (f"{name}://{settings[f'{name}Address']}" for name in ("rtmp", "rtmps", "srt"))
    playing, stalled = asyncio.Barrier(4), asyncio.Barrier(4)

    async def comes_back(name, url, **settings):
        async with watching(tmp_path / name, url, **settings) as viewer:
            await viewer.until(Frame, 3)
            await playing.wait()
            assert "stalled" in (await viewer.until(Lost)).reason
            await stalled.wait()
            await viewer.until(Connected)
            await viewer.until(Frame, 3)
        assert only_rises(viewer.items) and of_kind(Sound, viewer.items)

    async def camera_stalls():
        await playing.wait()
        server.freeze()
        await stalled.wait()
        server.thaw()

    async def refused(url, cause):
        async with watching(tmp_path / "refused", url) as viewer:
            lost = await viewer.until(Lost | Connected)
        assert cause in lost.reason and SECRET not in lost.reason

    async def is_called():
        url = f"srt://127.0.0.1:{port}?passphrase={passphrase}"
        command = [program("ffmpeg"), "-v", "quiet", "-nostdin", "-re", "-i", show, "-c", "copy", "-f", "mpegts", url]
        async with watching(tmp_path / "listener", f"{url}&mode=listener") as viewer:
            assert "no encoder has called" in (await viewer.until(Lost)).reason
            with subprocess.Popen(command) as encoder:
                try:
                    await viewer.until(Frame, 3)
                finally:
                    encoder.kill()

    with MediaMtx(tmp_path, SECRET, paths={"all_others": {"srtReadPassphrase": passphrase}}, **settings) as server:
        server.publish(show, "tv", loop=True)
        login, stream_id = f"tv?user=viewer&pass={SECRET}", f"streamid=#!::m=request,r=tv,u=viewer,s={SECRET}"
        await side_by_side(
            refused(f"{rtmps}/{login}", "certificate"),
            refused(f"{rtmp}/none?user=viewer&pass={SECRET}", "gave no stream"),
            refused(f"{srt}?{stream_id}&passphrase={passphrase}x", "passphrase"),
        )
        async with asyncio.timeout(PATIENCE):
            await side_by_side(
                comes_back("rtmp", f"{rtmp}/{login}"),
                comes_back("rtmps", f"{rtmps}/{login}", ca_file=authority),
                comes_back("srt", f"{srt}?{stream_id}&passphrase={passphrase}&latency=200000"),
                camera_stalls(),
                is_called(),
            )

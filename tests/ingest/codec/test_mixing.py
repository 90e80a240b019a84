"""Which sound is heard. Each microphone, track or link holds a tone of its own."""

import io
from itertools import islice

import av
import httpx
import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.ingest.codec.mixing import Mixer
from framelore.ingest.codec.probe import probe
from framelore.ingest.sources.byte_streams import ByteStream, live_tracks, open_media
from framelore.ingest.sources.hls.playlist import choose, parse
from framelore.ingest.sources.hls.variables import Variables
from framelore.ingest.types.media import Frame, Sound
from tests.ingest.capture.test_live import watching
from tests.ingest.films import PICTURE, START, ffmpeg, of_kind, played, replayed

LOW, HIGH = 440, 1170
TONES = (LOW, HIGH)
SILENCE = "0"
ENGLISH_AND_GERMAN = ("-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=ger")


def tone(hertz):
    return f"0.3*sin(2*PI*{hertz}*t)"


def record(path, *tracks, options=(), seconds=2, rate=48000, pictures=0):
    sources = [PICTURE] * pictures + [f"aevalsrc='{track}':s={rate}" for track in tracks]
    inputs = [word for source in sources for word in ("-f", "lavfi", "-i", source)]
    maps = [word for number in range(len(sources)) for word in ("-map", number)]
    ffmpeg(*inputs, *maps, "-t", seconds, *options, path)
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def tones_in(samples, rate=16000):
    turns = np.arange(len(samples)) / rate * 2j * np.pi
    return {hertz for hertz in TONES if abs(np.mean(samples * np.exp(hertz * turns))) > 0.02}


def voices_at(media, seconds):
    sound = next(one for one in of_kind(Sound, media) if one.time <= START + seconds < one.end)
    return [tones_in(samples) for samples in (sound.samples, *sound.apart.values())]


def is_partial(media):
    return any(sound.partial for sound in of_kind(Sound, media))


def tones_of_clip(data):
    with av.open(io.BytesIO(data)) as container:
        frames = list(container.decode(audio=0))
    return tones_in(np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate)


@pytest.mark.parametrize(
    ("name", "tracks", "voices"),
    [
        ("a.m4a", [f"{tone(LOW)}|{tone(LOW)}"], [{LOW}]),
        ("a.mp2", [f"{tone(LOW)}|-{tone(LOW)}"], [{LOW}]),
        ("a.wav", [f"{tone(LOW)}|{tone(HIGH)}"], [{LOW}, {HIGH}]),
        ("a.wav", [f"0|0|0|{tone(LOW)}|0|0|0|0|0|0"], [{LOW}]),
        ("a.ac3", [f"0|0|{tone(LOW)}|0|0|0"], [{LOW}]),
        ("a.ac3", [f"{tone(LOW)}|{tone(LOW)}|{tone(HIGH)}|0|0|0"], [{LOW}, {HIGH}]),
        ("a.mov", [SILENCE, tone(HIGH)], [{HIGH}]),
        ("a.mka", [tone(LOW), f"-{tone(LOW)}", tone(HIGH)], [{LOW}, {HIGH}]),
    ],
)
async def test_every_channel_is_heard_and_none_cancels_another(tmp_path, name, tracks, voices):
    media = await played(record(tmp_path / name, *tracks))
    assert voices_at(media, 1) == voices
    assert not is_partial(media)
    assert sum(len(sound.samples) for sound in of_kind(Sound, media)) == pytest.approx(32000, abs=1600)


@pytest.mark.parametrize(
    ("first", "options", "settings", "heard", "partial"),
    [
        (tone(LOW), ("-disposition:a:0", "visual_impaired"), {}, HIGH, True),
        (SILENCE, ("-disposition:a:0", "visual_impaired"), {}, HIGH, False),
        (tone(LOW), ("-disposition:a:0", "visual_impaired"), {"sound_track": 1}, LOW, False),
        (tone(LOW), ENGLISH_AND_GERMAN, {}, LOW, True),
        (tone(LOW), ENGLISH_AND_GERMAN, {"languages": ["de"]}, HIGH, False),
        (tone(LOW), (), {"sound_track": 2}, HIGH, False),
    ],
)
async def test_a_track_that_is_passed_over_is_told_of(tmp_path, first, options, settings, heard, partial):
    path = record(tmp_path / "a.ts", first, tone(HIGH), options=("-metadata:s:a", "language=eng", *options))
    media = await played(path, **settings)
    assert (voices_at(media, 1), is_partial(media)) == ([{heard}], partial)


async def test_a_track_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(InputError, match="no sound track 3: it has 2"):
        await played(record(tmp_path / "a.mka", SILENCE, SILENCE), sound_track=3)


async def test_the_sound_is_that_of_the_pictures_programme(tmp_path):
    options = ("-s:v:0", "96x64", "-program", "st=0:st=2", "-program", "st=1:st=3")
    media = await played(record(tmp_path / "a.ts", tone(LOW), tone(HIGH), options=options, pictures=2))
    assert (voices_at(media, 1), is_partial(media)) == ([{HIGH}], True)


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ([tone(LOW)], ("-streamid", "1:300")),
        ([tone(LOW)], ("-streamid", "0:299", "-streamid", "1:300", "-c:a", "ac3")),
        ([tone(LOW)], ("-c:a", "aac")),
        ([tone(LOW)], ("-streamid", "0:400", "-streamid", "1:401")),
        ([tone(LOW)], ("-streamid", "1:300", "-mpegts_service_id", 9, "-mpegts_pmt_start_pid", 4000)),
        ([], ()),
    ],
)
async def test_a_broadcasts_sound_is_followed_when_its_tracks_change(tmp_path, before, change):
    first = record(tmp_path / "1.ts", *before, seconds=8, pictures=1)
    options = (*change, "-output_ts_offset", 8.1, "-tables_version", 1)
    path = joined(
        tmp_path / "a.ts", first, record(tmp_path / "2.ts", tone(HIGH), options=options, seconds=6, pictures=1)
    )
    media = await played(path)
    assert voices_at(media, 9) == [{HIGH}]
    assert not before or voices_at(media, 7) == [{LOW}]
    assert of_kind(Frame, media)[-1].time > START + 9


@pytest.mark.parametrize(
    ("codec", "rate", "serial"), [("libvorbis", 48000, 0), ("libvorbis", 22050, 7), ("libopus", 48000, 7)]
)
async def test_each_link_of_chained_ogg_follows_the_last(tmp_path, codec, rate, serial):
    first = record(tmp_path / "1.ogg", tone(LOW), options=("-fflags", "bitexact", "-output_ts_offset", 500))
    options = ("-c:a", codec, "-fflags", "bitexact", "-serial_offset", serial)
    second = record(tmp_path / "2.ogg", f"{tone(HIGH)}|{tone(HIGH)}", options=options, rate=rate)
    path = joined(tmp_path / "a, b:c.ogg", first, second, first)
    assert probe(path).duration == pytest.approx(6, abs=0.1)
    media = await played(path)
    assert [voices_at(media, seconds) for seconds in (0.5, 3, 5)] == [[{LOW}], [{HIGH}], [{LOW}]]
    assert tones_of_clip(await replayed(tmp_path, path).clip("tv", START + 2.5, START + 3.5)) == {HIGH}


@pytest.mark.parametrize(
    ("name", "tracks"), [("a.mp4", [SILENCE, tone(LOW)]), ("a.wav", [f"{tone(LOW)}|-{tone(LOW)}"])]
)
async def test_a_clip_holds_what_was_heard(tmp_path, name, tracks):
    footage = replayed(tmp_path, record(tmp_path / name, *tracks))
    assert tones_of_clip(await footage.clip("tv", START + 0.5, START + 1.5)) == {LOW}


@pytest.mark.parametrize(
    ("languages", "track", "chosen", "has_more"),
    [((), None, "en", True), (("de",), None, "de", False), (("en",), None, "en", True), ((), 1, "told", False)],
)
def test_a_playlists_other_sound_is_told_of(languages, track, chosen, has_more):
    sounds = [
        ("told", "en", ',CHARACTERISTICS="public.accessibility.describes-video"'),
        ("en", "en", ""),
        ("de", "de", ""),
    ]
    lines = [
        f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="{n}",URI="{n}",LANGUAGE="{code}"{more}' for n, code, more in sounds
    ]
    playlist = "\n".join(["#EXTM3U", *lines, '#EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION=64x64,AUDIO="a"', "picture"])
    parsed = parse(playlist.encode(), Variables(httpx.URL(), {}))
    assert choose(parsed, 720, languages, track) == (["picture", chosen], None, has_more, None)


@pytest.mark.parametrize(
    ("options", "settings", "heard", "partial"),
    [((), {}, {LOW, HIGH}, False), ((), {"sound_track": 2}, {HIGH}, False), (ENGLISH_AND_GERMAN, {}, {LOW}, True)],
)
async def test_a_live_source_hears_and_records_the_same_tracks(tmp_path, options, settings, heard, partial):
    path = record(tmp_path / "a.ts", tone(LOW), tone(HIGH), options=("-c:a", "aac", *options), seconds=1.5)
    async with watching(tmp_path, path, **settings) as viewer:
        sounds = of_kind(Sound, [item async for item in viewer.media])
    assert (tones_in(sounds[2].mixed()), is_partial(sounds)) == (heard, partial)
    assert tones_of_clip(await viewer.footage.clip("door", sounds[2].time, sounds[2].end)) == heard


@pytest.mark.parametrize(("codec", "sound_track"), [("mp2", None), ("libopus", None), ("mp2", 1)])
def test_a_track_that_a_live_broadcast_adds_is_a_gap(tmp_path, codec, sound_track):
    first = record(tmp_path / "1.ts", tone(LOW), seconds=8, pictures=1)
    options = ("-c:a:1", codec, "-output_ts_offset", 8.1, "-tables_version", 1)
    both = record(tmp_path / "2.ts", tone(LOW), tone(HIGH), options=options, pictures=1)
    feed = ByteStream(map(bytes, np.frombuffer(first.read_bytes() + both.read_bytes(), "V188")))
    with open_media(feed) as container:
        tracks = live_tracks(container, feed, (), sound_track)
        mixer, frames = Mixer(tracks), container.decode(tracks.audio)
        sounds = [sound for frame in islice(frames, 380) for sound in mixer.add(1, frame.time, frame)]
    assert not is_partial(sounds[:20]) and sounds[-1].partial == (sound_track is None)


async def test_a_file_whose_tags_are_not_utf8_opens(tmp_path):
    path = record(tmp_path / "a.mka", tone(LOW), options=("-metadata", "title=cafe!", "-metadata:s", "title=cafe!"))
    assert path.read_bytes().count(b"cafe!") == 2
    path.write_bytes(path.read_bytes().replace(b"cafe!", "café!".encode("latin-1")))
    assert voices_at(await played(path), 1) == [{LOW}]

import io
import os
import shutil
import threading
from contextlib import aclosing
from datetime import UTC, datetime
from itertools import pairwise

import av
import numpy as np
import PIL.Image
import pytest
from structlog.testing import capture_logs

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.sources.paced_file import PacedFile
from framelore.ingest.types.media import Cue, Frame, Sound
from tests.ingest.films import FPS, H264, START, beeps, ffmpeg, film, number, of_kind, played
from tests.needs import footage

BOTH = {"sight", "hearing"}


def as_ffmpeg_shows(path, image):
    """The first frame, by another FFmpeg's own way of turning it upright."""
    shown = PIL.Image.open(io.BytesIO(ffmpeg("-i", path, "-frames:v", 1, "-f", "apng", "-pix_fmt", "gray", "-")))
    return np.array(shown.resize(image.shape[1::-1]))


@pytest.mark.parametrize(
    ("name", "senses", "duration", "size", "count"),
    [
        ("derived_vfr_1to10fps.mkv", {"sight"}, 45, (320, 180), 145),
        ("h264_rotated90_selfie.mp4", BOTH, 17.07, (320, 240), 86),
        ("hevc_hdr10_phone.mp4", BOTH, 1.02, (320, 180), 5),
        ("hevc_rotated_phone_editlist.mp4", BOTH, 2.55, (180, 320), 13),
        ("mjpeg_apollo15.mov", {"sight"}, 47.45, (196, 144), 238),
        ("mpeg2_bbb.ts", BOTH, 2.51, (320, 180), 13),
        ("multi_video_audio_subs_nasa.mp4", BOTH, 13.06, (320, 180), 65),
    ],
)
async def test_each_format_plays_upright_and_in_time_order(name, senses, duration, size, count):
    path = footage(f"formats/{name}")
    file, media = probe(path), await played(path, max_side=320)
    frames, sounds = of_kind(Frame, media), of_kind(Sound, media)

    assert (file.senses, file.duration) == (senses, pytest.approx(duration, abs=0.01))
    assert [item.time for item in media] == sorted(item.time for item in media)
    assert len(frames) == count
    assert frames[0].time - START == pytest.approx(0, abs=0.02)
    assert frames[-1].time - START == pytest.approx(duration, abs=0.3)
    assert {frame.image.shape[1::-1] for frame in frames} == {size}
    first = frames[0].image
    assert np.corrcoef(first.mean(axis=2).ravel(), as_ffmpeg_shows(path, first).ravel())[0, 1] > 0.9
    assert sum(len(sound.samples) for sound in sounds) / 16000 == pytest.approx(duration * (senses == BOTH), abs=0.1)


async def test_hdr_is_not_washed_out():
    image = of_kind(Frame, await played(footage("formats/hevc_hdr10_phone.mp4"), max_side=320))[0].image
    red, _, blue = image[5:20, 150:250].mean(axis=(0, 1))
    # Read as if it were standard video, this blue sky is nearly grey.
    assert blue - red > 80


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
async def test_every_turn_and_mirror_is_undone(tmp_path, degrees, mirrored):
    stored = np.zeros((64, 128, 3), np.uint8)
    stored[:32, :32] = 255
    with av.open(tmp_path / "turned.mp4", "w") as output:
        video = output.add_stream("libx264", 1, width=128, height=64)
        video.set_display_rotation(degrees, hflip=mirrored)
        output.mux(video.encode(av.VideoFrame.from_ndarray(stored)) + video.encode())

    [frame] = await played(tmp_path / "turned.mp4")

    upright = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(frame.image.astype(int) - upright).mean() < 5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a:b c.mp4", H264),
        ("late.ts", (*H264, "-output_ts_offset", "5000")),
        ("late.mkv", (*H264, "-output_ts_offset", "50")),
        ("unfinished.webm", ("-c:v", "libvpx", "-live", "1")),
        ("old.avi", ("-c:v", "mpeg4", "-c:a", "pcm_alaw")),
    ],
)
async def test_picture_and_sound_come_at_their_times(tmp_path, name, options):
    media = await played(film(tmp_path / name, 4, *options), fps=2)
    frames, sounds = of_kind(Frame, media), of_kind(Sound, media)

    assert probe(tmp_path / name).duration == pytest.approx(4, abs=0.2)
    assert [number(frame.image) for frame in frames] == list(range(0, 40, 5))
    assert [frame.time - START for frame in frames] == pytest.approx(np.arange(0, 4, 0.5), abs=0.08)
    heard = beeps(np.concatenate([sound.samples for sound in sounds]), 16000)
    assert [sounds[0].time + time - frames[0].time for time in heard] == pytest.approx([0, 1, 2, 3], abs=0.02)
    assert all(0.25 <= len(sound.samples) / 16000 <= 0.5 for sound in sounds[:-1])
    assert all(abs(before.end - after.time) < 1e-5 for before, after in pairwise(sounds))


async def test_a_stream_without_time_stamps_plays_at_its_frame_rate(tmp_path):
    frames = await played(film(tmp_path / "bare.h264", 3, *H264, sound=False), fps=1)
    assert [(round(frame.time - START, 1), number(frame.image)) for frame in frames] == [(0, 0), (1, FPS), (2, 2 * FPS)]


async def test_a_hole_in_the_sound_keeps_what_follows_in_its_place(tmp_path):
    path = film(
        tmp_path / "hole.mkv", 5, "-af", "aselect='not(between(t,1.5,3.5))'", "-c:a", "pcm_s16le", picture=False
    )
    sounds = await played(path)
    assert max(after.time - before.end for before, after in pairwise(sounds)) == pytest.approx(2, abs=0.1)
    assert sounds[-1].end - START == pytest.approx(5, abs=0.05)


async def test_size_and_sample_rate_may_change_in_mid_file(tmp_path):
    first = film(tmp_path / "1.ts", 2, *H264, "-c:a", "mp2", "-ar", "48000", "-ac", "2")
    second = film(tmp_path / "2.ts", 2, *H264, "-s", "96x64", "-c:a", "mp2", "-ar", "32000", "-output_ts_offset", "2.2")
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    media = await played(tmp_path / "both.ts", masks=[[(0, 0), (1, 0), (1, 0.2)]])
    assert {frame.image.shape[:2] for frame in of_kind(Frame, media)} == {(128, 192), (64, 96)}
    assert len(beeps(np.concatenate([sound.samples for sound in of_kind(Sound, media)]), 16000)) == 4


async def test_cover_art_is_not_a_picture():
    path = footage("audio/nospeech_music_vibe_ace.ogg")
    assert probe(path).senses == {"hearing"}
    assert {type(item) for item in await played(path)} == {Sound}


async def test_a_mask_is_drawn_on_the_upright_frame():
    top_left = [(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)]
    [frame] = of_kind(Frame, await played(footage("formats/h264_rotated90_selfie.mp4"), masks=[top_left], fps=0.01))
    assert not frame.image[:240, :320].any()
    assert frame.image[:240, 322:].mean() > 30 and frame.image[242:, :320].mean() > 30


def test_a_file_tells_its_creation_time_and_when_it_was_changed(tmp_path):
    dated = film(tmp_path / "dated.mp4", 2, "-metadata", "creation_time=2024-05-01T08:00:00Z")
    undated = film(tmp_path / "undated.wav", 2, picture=False)
    os.utime(undated, (START, START))
    assert probe(dated).created == datetime(2024, 5, 1, 8, tzinfo=UTC)
    assert (probe(undated).created, probe(undated).modified) == (None, START)


def test_the_fingerprint_follows_content_not_name(tmp_path):
    original = film(tmp_path / "a.wav", 1, picture=False)
    shutil.copy(original, tmp_path / "b.wav")
    (tmp_path / "c.wav").write_bytes(original.read_bytes()[:-1] + b"\x01")
    assert probe(original).fingerprint == probe(tmp_path / "b.wav").fingerprint != probe(tmp_path / "c.wav").fingerprint


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.mp4", None, "No such file"),
        ("", None, "not a file"),
        ("empty.mp4", b"", "not a media file"),
        ("words.mp4", b"words\n" * 999, "not a media file"),
        ("words.txt", b"words\n" * 999, "not a media file"),
        ("cues.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "not a media file"),
        ("still.ppm", b"P6 2 2 255\n" + bytes(12), "not a media file"),
    ],
)
def test_what_is_no_recording_is_refused_with_its_name_and_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        probe(tmp_path / name)


async def frames_until_error(path, match):
    frames = []
    with pytest.raises(InputError, match=match):
        async for item in play_file(probe(path), 0, StreamSettings()):
            frames += of_kind(Frame, [item])
    return frames


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", ("-movflags", "faststart")), ("cut.mkv", ())])
async def test_a_cut_off_file_gives_what_it_has_and_says_where_it_ends(tmp_path, name, options):
    path = film(tmp_path / name, 20, *H264, *options)
    os.truncate(path, path.stat().st_size // 2)
    frames = await frames_until_error(path, r"cut off or damaged: it ends at \d+\.\d s of 20\.\d s")
    assert 5 < frames[-1].time < 12


async def test_a_file_is_read_past_damage_which_is_then_reported(tmp_path):
    path = film(tmp_path / "damaged.mp4", 20, *H264, "-movflags", "faststart")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 5000] = b"\xff" * 5000
    path.write_bytes(data)
    assert (await frames_until_error(path, "damaged: .* the first at"))[-1].time > 19.5


@pytest.mark.parametrize("name", ["twice.ts", "twice.mkv"])
async def test_time_stamps_that_start_again_are_reported_not_dropped_in_silence(tmp_path, name):
    path = film(tmp_path / name, 8, *H264)
    path.write_bytes(path.read_bytes() * 2)
    assert len(await frames_until_error(path, "start again at 8")) == 40


async def test_subtitles_that_cant_be_read_are_reported_and_cost_no_picture(tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n", "utf-16")
    assert len(await frames_until_error(film(tmp_path / "a.mp4", 2, *H264), "a.srt: not UTF-8")) == 10


def test_a_guessed_frame_rate_is_told_for_a_file_that_is_served(tmp_path):
    with capture_logs() as logged:
        for name in ("stated.avi", "bare.mjpeg"):
            PacedFile(film(tmp_path / name, 1, sound=False), StreamSettings())
    assert [(line["file"], line["frames_a_second"]) for line in logged] == [(str(tmp_path / "bare.mjpeg"), 25)]


async def test_closing_early_ends_the_thread(tmp_path):
    before = set(threading.enumerate())
    async with aclosing(play_file(probe(film(tmp_path / "a.mp4", 9)), 0, StreamSettings())) as media:
        await anext(media)
        [thread] = set(threading.enumerate()) - before
    thread.join(60)
    assert not thread.is_alive()


def subrip(path, text):
    path.write_text(f"1\n00:00:01,000 --> 00:00:09,000\n{text}\n", encoding="utf-8")
    return path


async def test_subtitles_beside_a_file_are_plain_text_and_end_with_it(tmp_path):
    subrip(tmp_path / "talk.srt", '<i>Grüß</i> dich,\n{\\an8}<font color="red">Welt</font>')
    path = film(tmp_path / "talk.wav", 3, picture=False)
    assert of_kind(Cue, await played(path)) == [Cue(START + 1, START + 3, "Grüß dich, Welt")]
    chosen = subrip(tmp_path / "other.srt", "Chosen")
    assert [cue.text for cue in of_kind(Cue, await played(path, subtitles=chosen))] == ["Chosen"]


@pytest.mark.parametrize(
    ("languages", "cues"), [((), [("Well, hello", "en")]), (("de", "en"), [("Hallo", "de")]), (("fr",), [])]
)
async def test_one_subtitle_track_is_chosen_by_language(tmp_path, languages, cues):
    inputs = ("-i", subrip(tmp_path / "en.srt", "<b>Well,</b> hello"), "-i", subrip(tmp_path / "de.srt", "Hallo"))
    tags = ("-metadata:s:s:0", "language=eng", "-metadata:s:s:1", "language=ger")
    sound = film(tmp_path / "a.wav", 3, picture=False)
    ffmpeg("-i", sound, *inputs, "-map", 0, "-map", 1, "-map", 2, *tags, tmp_path / "two.mkv")
    media = await played(tmp_path / "two.mkv", languages=languages)
    assert [(cue.text, cue.language) for cue in of_kind(Cue, media)] == cues


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"\xff\xfe", "UTF-8"), (b"?", "not subtitles")]
)
async def test_unreadable_subtitles_are_named(tmp_path, content, cause):
    if content:
        (tmp_path / "bad.srt").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.srt: .*{cause}"):
        await played(film(tmp_path / "a.wav", 1, picture=False), subtitles=tmp_path / "bad.srt")


async def test_a_translation_is_not_taken_for_what_was_said(tmp_path):
    inputs = ("-i", film(tmp_path / "a.wav", 3, picture=False), "-i", subrip(tmp_path / "de.srt", "Hallo"))
    ffmpeg(*inputs, "-metadata:s:a", "language=eng", "-metadata:s:s", "language=ger", tmp_path / "dubbed.mkv")
    assert not of_kind(Cue, await played(tmp_path / "dubbed.mkv"))

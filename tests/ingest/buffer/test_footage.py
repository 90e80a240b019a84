"""Frames and clips of replayed files."""

import numpy as np
import pytest

from framelore.ingest.buffer.footage import MAX_CLIP_SECONDS
from framelore.ingest.types.media import Frame
from tests.ingest.films import FPS, H264, START, Clip, film, number, of_kind, played, replayed
from tests.needs import footage

TOP = [(0, 0), (1, 0), (1, 0.5), (0, 0.5)]
FORMATS = {
    "copied.mp4": H264,
    "open_groups.mp4": (*H264, "-x264-params", "open-gop=1"),
    "one_key_frame.mkv": (*H264, "-g", "9999"),
    "late.ts": (*H264, "-g", "70", "-output_ts_offset", "5000"),
    "vp8.webm": ("-c:v", "libvpx", "-deadline", "realtime"),
    "old.avi": ("-c:v", "mpeg4", "-c:a", "pcm_mulaw"),
    "full_colour.mp4": (*H264, "-pix_fmt", "yuv444p"),
}


@pytest.fixture(scope="module", params=FORMATS)
def recording(request, tmp_path_factory):
    return film(tmp_path_factory.mktemp("films") / request.param, 20, *FORMATS[request.param])


async def zero_of(path):
    """Some containers start with the sound, a moment before the picture."""
    return of_kind(Frame, await played(path, fps=0.01))[0].time


async def test_a_frame_is_the_newest_at_or_before_the_time(tmp_path, recording):
    held, zero = replayed(tmp_path, recording), await zero_of(recording)
    offsets = [13.95, 0, 1.999 - 0.002, 2, 7.31, 7.32, 19.9, 14]
    expected = [139, 0, 19, 20, 73, 73, 199, 140]

    together = await held.frames("tv", [zero + offset for offset in [*offsets, -5, 25]])
    singly = [await held.frame("tv", zero + offset) for offset in offsets]

    for frames in (together, singly):
        assert [number(frame.image) for frame in frames] == expected
        assert [frame.time - zero for frame in frames] == pytest.approx(np.array(expected) / FPS, abs=0.002)


async def test_a_clip_shows_the_interval_asked_for_with_its_sound_in_sync(tmp_path, recording):
    zero = await zero_of(recording)
    clip = Clip(await replayed(tmp_path, recording).clip("tv", zero + 11.5, zero + 14.5))
    assert clip.numbers[:25] == list(range(115, 140))
    assert 141 <= clip.numbers[-1] <= 145
    assert clip.times[:25] == pytest.approx(np.arange(25) / FPS, abs=0.01)
    assert clip.beeps == pytest.approx([0.5, 1.5, 2.5], abs=0.08)
    assert clip.duration == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("name", ["far.mp4", "far.ts", "bare.h264"])
async def test_times_far_apart_are_all_found(tmp_path, name):
    path = film(tmp_path / name, 200, *H264, "-g", "100", sound=False)
    frames = await replayed(tmp_path, path).frames("tv", [START + 5.05, START + 99.95, START + 195.05])
    assert [number(frame.image) for frame in frames] == [50, 999, 1950]


@pytest.mark.parametrize(
    "name",
    [
        "derived_vfr_1to10fps.mkv",
        "h264_rotated90_selfie.mp4",
        "hevc_hdr10_phone.mp4",
        "hevc_rotated_phone_editlist.mp4",
        "mjpeg_apollo15.mov",
        "mpeg2_bbb.ts",
        "multi_video_audio_subs_nasa.mp4",
    ],
)
async def test_each_format_reads_back_as_it_played_and_gives_an_upright_clip(tmp_path, name):
    path = footage(f"formats/{name}")
    seen = of_kind(Frame, await played(path, max_side=160, fps=1.5))[-1]
    held = replayed(tmp_path, path, max_side=160)

    assert np.array_equal((await held.frame("tv", round(seen.time, 3))).image, seen.image)
    clip = Clip(await held.clip("tv", seen.time, seen.time + 0.2))
    shown = np.rot90(clip.images[0], clip.rotation // 90)
    assert shown.shape[0] / shown.shape[1] == pytest.approx(seen.image.shape[0] / seen.image.shape[1], abs=0.02)
    assert shown.mean(axis=(0, 1)) == pytest.approx(seen.image.mean(axis=(0, 1)), abs=5)


@pytest.mark.parametrize("seconds", [3, 7])
async def test_a_picture_with_a_palette_keeps_its_colours_past_its_first_key_frame(tmp_path, seconds):
    held = replayed(tmp_path, film(tmp_path / "a.mov", 9, "-c:v", "qtrle", sound=False))
    assert number((await held.frame("tv", START + seconds)).image) == seconds * FPS
    assert number(Clip(await held.clip("tv", START + seconds, START + 8)).images[0]) == seconds * FPS


async def test_masks_hide_their_part_of_frames_and_clips(tmp_path):
    held = replayed(tmp_path, film(tmp_path / "a.mp4", 3, *H264), masks=[TOP])
    images = [(await held.frame("tv", START + 1.5)).image, *Clip(await held.clip("tv", START + 1.5, START + 2)).images]
    assert [number(image) for image in images] == [15, 15, 16, 17, 18, 19, 20]
    assert max(image[:56].max() for image in images) < 16


async def test_a_clip_runs_from_one_file_into_the_next(tmp_path):
    held = replayed(tmp_path, film(tmp_path / "a.mp4", 2, *H264), film(tmp_path / "b.mp4", 2, *H264, "-s", "96x64"))
    clip = Clip(await held.clip("tv", START + 1.5, START + 2.45))
    assert clip.numbers == [15, 16, 17, 18, 19, 0, 1, 2, 3, 4]
    assert clip.beeps == pytest.approx([0.5], abs=0.1)


async def test_sound_alone_gives_clips_of_bounded_length_and_no_frames(tmp_path):
    held = replayed(tmp_path, footage("audio/lewin_physics_lecture.webm"))
    clip = Clip(await held.clip("tv", START - 1000, START + 1000))
    assert (clip.codecs, clip.duration) == (["aac"], pytest.approx(MAX_CLIP_SECONDS, abs=0.2))
    assert await held.frame("tv", START + 5) is None
    assert held.holds("tv", START + 5, START + 6) and not held.shows("tv", START + 5)


async def test_what_is_not_held_is_none(tmp_path):
    held = replayed(tmp_path, film(tmp_path / "a.mp4", 2, *H264))
    assert held.shows("tv", START + 1)
    for stream, start in [("tv", START - 2), ("tv", START + 3), ("radio", START), ("tv", float("nan"))]:
        assert not held.holds(stream, start, start + 1)
        assert await held.frame(stream, start) is None
        assert await held.clip(stream, start, start + 1) is None
    assert await held.clip("tv", START + 1, START + 0.5) is None


async def test_a_file_is_footage_only_while_it_is_there_and_unchanged(tmp_path):
    path = film(tmp_path / "a.mp4", 2, *H264)
    held, original = replayed(tmp_path, path), path.read_bytes()
    assert await held.clip("tv", START, START + 1)

    path.unlink()
    await held.prune()
    assert not held.holds("tv", START, START + 1)
    film(path, 3, *H264)
    assert await held.frame("tv", START + 1) is None
    path.write_bytes(original)
    assert number((await held.frame("tv", START + 1)).image) == FPS


@pytest.mark.parametrize(("start", "end", "numbers"), [(3.3, 3.6, [30]), (2.5, 6.5, [20, 30, 40, 50, 60])])
async def test_a_clip_of_a_slow_picture_shows_all_of_it(tmp_path, start, end, numbers):
    path = film(tmp_path / "slow.mp4", 20, *H264, "-vf", "select='not(mod(n,10))'", "-vsync", "vfr", sound=False)
    clip = Clip(await replayed(tmp_path, path).clip("tv", START + start, START + end))
    assert (clip.numbers, clip.duration) == (numbers, pytest.approx(end - start, abs=0.05))


async def test_a_start_that_was_rounded_up_keeps_its_frame(tmp_path):
    held = replayed(tmp_path, film(tmp_path / "a.mp4", 3, *H264))
    assert Clip(await held.clip("tv", START + 1.0005, START + 2)).numbers[0] == FPS

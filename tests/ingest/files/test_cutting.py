"""Recordings remuxed without an interval. Each frame shows its number, and each second begins with a beep."""

import itertools

import av
import numpy as np
import pytest

from framelore.ingest.codec.container import demux, open_file, origin_of
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.cutting import CannotCut, cut
from framelore.ingest.types.intervals import IntervalSet
from tests.ingest.films import FPS, H264, START, Clip, ffmpeg, film, number, replayed

SECONDS = 12
NOISY = ("-vf", "noise=alls=20:allf=t")
"""So that no two frames have the same bytes."""
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "keyint=20:log-level=none", "-pix_fmt", "yuv420p")
KINDS = {
    "h264.mp4": H264,
    "open-groups.mkv": (*H264, "-x264-params", "open-gop=1", "-c:a", "libopus"),
    "one-group.mov": (*H264, "-g", "999", "-c:a", "pcm_s16be"),
    "h264.ts": H264,
    "mpeg2.ts": ("-c:v", "mpeg2video", "-q:v", "3", "-bf", "2"),
    "h264.avi": H264,
    "hevc.mp4": HEVC,
    "vp9.webm": ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "8", "-g", "20"),
    "mpeg4.avi": ("-c:v", "mpeg4", "-q:v", "3"),
    "mjpeg.avi": ("-c:v", "mjpeg", "-q:v", "3"),
    "sorenson.flv": ("-q:v", "3", "-ar", "44100"),
    "wmv.asf": ("-q:v", "3"),
    "bare.h264": (*H264, "-an"),
}
CONVERTED = ("h264.avi", "sorenson.flv", "wmv.asf", "bare.h264")


def rewritten(path, *gone):
    """Cuts it in place."""
    draft = path.with_name("draft")
    assert cut(path, draft, IntervalSet(gone), lambda: None)
    return draft.replace(path)


def numbers(path):
    with open_file(path) as container:
        return [number(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def payloads(path, kind, start, end):
    """The end of each packet, which no container changes."""
    with open_file(path) as container:
        origin = origin_of(container)
        stamped = [one for one in demux(container) if one.stream.type == kind and one.pts is not None]
        return {bytes(one)[-48:] for one in stamped if start < float(one.pts * one.time_base) - origin < end}


def beep_times(path):
    """When each begins, as a player that follows the time stamps would sound it."""
    with open_file(path) as container:
        origin, floats, loud = origin_of(container), av.AudioResampler("fltp"), []
        for frame in container.decode(audio=0):
            for part in floats.resample(frame):
                loud += list(part.time - origin + np.flatnonzero(abs(part.to_ndarray()[0]) > 0.3) / part.sample_rate)
    return [time for earlier, time in itertools.pairwise([-1, *loud]) if time - earlier > 0.5]


async def shown(footage, *times):
    return [number(frame.image) for frame in await footage.frames("tv", [START + time for time in times])]


@pytest.mark.parametrize("name", KINDS)
async def test_the_rest_plays_at_its_own_times_and_no_frame_of_the_interval_is_left(tmp_path, name):
    path = film(tmp_path / name, SECONDS, *NOISY, *KINDS[name])
    footage, times = replayed(tmp_path, path), (0.55, 4.05, 7.75, 8.55, 11.55)
    # In some formats the picture begins a frame or two after the sound.
    late, secret = 40 - (await shown(footage, 4.05))[0], payloads(path, "video", 4.6, 7.2)
    beeps = Clip(await footage.clip("tv", START + 7.7, START + 10.7)).beeps
    far = payloads(path, "video", 10.3, 11.5)
    rewritten(path, (4.45, 7.35))
    assert name in (*CONVERTED, "one-group.mov") or (far and far <= payloads(path, "video", 10, SECONDS))
    left = numbers(path)
    lost = sorted(set(range(SECONDS * FPS)) - set(left))
    assert left == sorted(set(left)) and lost == list(range(lost[0], lost[0] + 29)) and abs(lost[0] + late - 45) <= 1
    content = path.read_bytes()
    assert (secret or name in ("bare.h264", "h264.avi")) and not any(payload in content for payload in secret)
    assert await shown(footage, *times) == [int(time * FPS) - late for time in times]
    clip = Clip(await footage.clip("tv", START + 7.7, START + 10.7))
    assert abs(clip.numbers[0] + late - 77) <= 1 and len(clip.numbers) >= 30
    assert clip.beeps == pytest.approx(beeps, abs=0.07)


async def test_the_start_the_end_and_then_more_can_go_and_frames_far_from_a_cut_are_copied(tmp_path):
    path = film(tmp_path / "talk.mp4", SECONDS, *NOISY, *H264)
    footage, far = replayed(tmp_path, path), payloads(path, "video", 4.05, 5.95)
    rewritten(path, (0, 2.55), (10.55, SECONDS))
    rewritten(path, (0, 2.55), (6.95, 7.95), (10.55, SECONDS))
    assert numbers(path) == [*range(26, 70), *range(80, 106)]
    assert await shown(footage, 3, 6.5, 9) == [30, 65, 90]
    assert far and far <= payloads(path, "video", 4, 6)


@pytest.mark.parametrize("name", ["a.m4a", "a.mp3", "a.wav", "a.flac", "a.ogg", "a.opus", "a.aiff", "a.aac"])
async def test_no_byte_of_the_intervals_sound_is_left(tmp_path, name):
    source = "aevalsrc='0.5*sin(2*PI*440*t)*lt(mod(t,1),0.2)+0.05*random(0)':s=16000"
    ffmpeg("-f", "lavfi", "-i", source, "-t", SECONDS, path := tmp_path / name)
    footage, secret = replayed(tmp_path, path), payloads(path, "audio", 4.5, 7.5)
    before = beep_times(path)
    content = rewritten(path, (4.5, 7.5)).read_bytes()
    assert secret and not any(payload in content for payload in secret)
    assert not payloads(path, "audio", 4.5, 7.5)
    assert len(before) == SECONDS and beep_times(path) == pytest.approx(before[:5] + before[8:], abs=0.03)
    assert len(Clip(await footage.clip("tv", START + 8.5, START + 11.5)).beeps) == 3


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "srt"), ("a.mkv", "ass"), ("a.mp4", "mov_text")])
def test_its_subtitles_go_and_so_do_tags_and_chapters_that_may_tell_of_it(tmp_path, name, codec):
    cues = {"01": "parcel", "05": "marzipan", "09": "weather"}
    (srt := tmp_path / "cues.srt").write_text(
        "".join(f"1\n00:00:{at},000 --> 00:00:{at},900\n{text}\n\n" for at, text in cues.items())
    )
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART=5\nEND=6\ntitle=marzipan\n"
    (tags := tmp_path / "tags").write_text(f";FFMETADATA1\ncomment=marzipan\n{chapter}")
    inputs = ["-i", film(tmp_path / "plain.mp4", SECONDS, *H264), "-i", srt, "-i", tags]
    ffmpeg(*inputs, "-map_metadata", 2, "-c", "copy", "-c:s", codec, path := tmp_path / name)
    assert path.read_bytes().count(b"marzipan") >= 3
    content = rewritten(path, (4.5, 7.5)).read_bytes()
    assert b"marzipan" not in content and b"parcel" in content and b"weather" in content


@pytest.mark.parametrize("options", [H264, ("-c:v", "png")])
async def test_a_phones_picture_stays_upright(tmp_path, options):
    plain = film(tmp_path / "plain.mov", 6, *options)
    with av.open(plain) as source, av.open(path := tmp_path / "phone.mov", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    footage = replayed(tmp_path, path)
    before = (await footage.frame("tv", START + 3.5)).image
    rewritten(path, (1.45, 2.45))
    after = (await footage.frame("tv", START + 3.5)).image
    assert before.shape == after.shape == (192, 128, 3) and abs(before.astype(int) - after).mean() < 5


async def test_of_a_broadcast_the_watched_programme_is_kept_and_none_that_runs_on_another_clock(tmp_path):
    watched = film(tmp_path / "watched.ts", SECONDS, *NOISY, *H264)
    other = film(tmp_path / "other.ts", SECONDS, "-s", "96x64", *H264)
    inputs = ["-i", other, "-itsoffset", 3, "-i", watched, "-map", 0, "-map", 1, "-c", "copy"]
    ffmpeg(*inputs, "-program", "st=0:st=1", "-program", "st=2:st=3", path := tmp_path / "both.ts")
    footage = replayed(tmp_path, path)
    before = await shown(footage, 2.05, 9.05)
    with open_file(rewritten(path, (4.45, 7.35))) as container:
        assert [one.type for one in container.streams] == ["video", "audio"]
    assert await shown(footage, 2.05, 9.05) == before and len(numbers(path)) == SECONDS * FPS - 29


async def test_wide_pixels_stay_wide(tmp_path):
    footage = replayed(tmp_path, path := film(tmp_path / "tape.mp4", 6, "-vf", "setsar=2", *H264))
    before = (await footage.frame("tv", START + 3.5)).image
    rewritten(path, (1.45, 2.45))
    assert (await footage.frame("tv", START + 3.5)).image.shape == before.shape != (128, 192, 3)


async def test_a_frame_from_before_the_hole_does_not_stand_for_a_time_after_it(tmp_path):
    footage = replayed(tmp_path, path := film(tmp_path / "lapse.mp4", 6, "-r", "1", *H264))
    footage.hidden = {"tv": IntervalSet([(START + 1.5, START + 3.2)])}
    rewritten(path, (1.5, 3.2))
    assert [frame.time - START for frame in await footage.frames("tv", [START + 3.6, START + 4.5])] == [4]


def test_each_link_of_chained_ogg_keeps_its_place(tmp_path):
    first = film(tmp_path / "1.ogg", 6, "-output_ts_offset", 500, picture=False)
    second = film(tmp_path / "2.ogg", 6, "-c:a", "libopus", "-ac", 2, "-af", "volume=1.4", picture=False)
    (path := tmp_path / "radio.ogg").write_bytes(first.read_bytes() + second.read_bytes())
    assert beep_times(rewritten(path, (7.5, 9.5))) == pytest.approx([*range(8), 10, 11], abs=0.06)


AAC = ("-c:a", "aac")
NEW_SERVICE = ("-mpegts_service_id", 9, "-mpegts_pmt_start_pid", 4000)


def broadcast(folder, before, after):
    """Six seconds with each set of options, on one clock."""
    first = film(folder / "1.ts", 6, *H264, *before)
    second = film(folder / "2.ts", 6, *H264, "-output_ts_offset", 6.2, "-tables_version", 1, *after)
    (path := folder / "tv.ts").write_bytes(first.read_bytes() + second.read_bytes())
    return path


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((), ("-streamid", "1:300")),
        ((), ("-streamid", "1:300", "-c:a", "ac3", "-ar", 48000)),
        ((), AAC),
        ((), ("-streamid", "1:300", *NEW_SERVICE)),
        (AAC, (*AAC, "-ar", 48000, "-ac", 2, "-af", "volume=1.4")),
        (("-an",), ()),
    ],
    ids=["pid", "pid and codec", "codec", "service", "rate and channels", "late"],
)
def test_a_broadcast_keeps_its_sound_when_its_tracks_change(tmp_path, before, after):
    path = rewritten(broadcast(tmp_path, before, after), (7.58, 9.58))
    wanted = [*(() if "-an" in before else range(6)), 6, 7, 10, 11]
    assert beep_times(path) == pytest.approx(wanted, abs=0.25)
    assert len(numbers(path)) == (SECONDS - 2) * FPS


@pytest.mark.parametrize(
    "after", [("-c:v", "mpeg2video"), ("-streamid", "0:299"), ("-streamid", "0:299", *NEW_SERVICE)]
)
def test_a_broadcast_whose_later_picture_would_be_lost_is_refused(tmp_path, after):
    with pytest.raises(CannotCut, match=r"its picture changes .* at 6\.\d s"):
        rewritten(broadcast(tmp_path, (), after), (1.5, 2.5))


def test_nothing_is_left_where_all_goes(tmp_path):
    path = film(tmp_path / "talk.mp4", 3, *H264)
    assert not cut(path, tmp_path / "draft", IntervalSet([(0, probe(path).duration)]), lambda: None)


@pytest.mark.parametrize("is_ogg", [False, True])
def test_a_file_whose_timestamps_restart_is_refused_since_the_interval_is_ambiguous(tmp_path, is_ogg):
    path = film(tmp_path / "a.ogv", 4) if is_ogg else film(tmp_path / "joined.ts", SECONDS, *H264)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(CannotCut, match="start again"):
        rewritten(path, (4.5, 7.5))

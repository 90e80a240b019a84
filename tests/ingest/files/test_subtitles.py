from dataclasses import replace

import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.files.subtitles import read_cues
from framelore.ingest.speech.transcriber import from_cue
from framelore.ingest.types.media import Cue
from framelore.memory.views.transcript import deduplicated
from tests.ingest.films import ffmpeg, film

WEBVTT = """WEBVTT - with a title
Kind: captions

STYLE
::cue(v[voice="Ann"]) { color: lime }

REGION
id:low

opening line
00:01.000 --> 00:02.500 line:0 align:start region:low
<v.loud Ann Lee>Tom &amp; Jerry&nbsp;&lt;3</v>

NOTE
of two lines

7
01:00:03.000 --> 01:00:04.000
<c.yellow>The</c><01:00:03.500><c> <ruby>price<rt>prys</rt></ruby> is</c>
250

NOTE last
"""
ROLLING = """WEBVTT

00:00:00.000 --> 00:00:02.000 align:start position:0%
\x20
the<00:00:00.500><c> budget</c>

00:00:02.000 --> 00:00:02.010 align:start position:0%
the budget
\x20

00:00:02.010 --> 00:00:04.000 align:start position:0%
the budget
is<00:00:02.500><c> agreed</c>

00:00:04.000 --> 00:00:04.010 align:start position:0%
is agreed
\x20

00:00:04.010 --> 00:00:06.000 align:start position:0%
is agreed
at last
"""


def subrip(*texts, seconds=1):
    def stamp(time):
        return f"00:{time // 60:02}:{time % 60:02},000"

    return "".join(
        f"{n + 1}\n{stamp(n * seconds)} --> {stamp((n + 1) * seconds)}\n{t}\n\n" for n, t in enumerate(texts)
    )


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return film(tmp_path_factory.mktemp("sound") / "a.wav", 3, picture=False)


@pytest.fixture
def read(tmp_path, sound):
    def read(**files):
        (tmp_path / "a.wav").symlink_to(sound)
        for suffix, text in files.items():
            (tmp_path / f"a.{suffix}").write_text(text, encoding="utf-8")
        return read_cues(tmp_path / "a.wav", 9999, StreamSettings())

    return read


def test_webvtt_gives_its_words_and_nothing_else(read):
    assert read(vtt=WEBVTT) == [Cue(1, 2.5, "Tom & Jerry <3", speaker="Ann Lee"), Cue(3603, 3604, "The price is 250")]


def test_rolling_captions_say_each_line_once(read):
    assert read(vtt=ROLLING) == [Cue(0, 2, "the budget"), Cue(2.01, 4, "is agreed"), Cue(4.01, 6, "at last")]


@pytest.mark.parametrize(
    ("shown", "said"),
    [
        (["We", "We are", "We are here", "Good"], ["We", "are", "here", "Good"]),
        (["No.", "No.", "No."], None),
        (["It costs\n250", "2", "In\n1999"], ["It costs 250", "2", "In 1999"]),
        ([r"Put {curly} in C:\new\Notes", "If a < b and c > d, R&D &copy it", "Press <Enter>"], None),
        (["Gate 1", "Gate 2", "Gate 3", "Gate 4"], None),
    ],
)
def test_subrip_keeps_what_was_said(read, shown, said):
    assert [cue.text for cue in read(srt=subrip(*shown))] == (said or shown)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_text_track_keeps_backslashes(tmp_path, sound, name):
    (tmp_path / "in.srt").write_text(subrip(r"See C:\temp, <i>now</i>"))
    codec = "copy" if name == "a.mkv" else "mov_text"
    ffmpeg("-i", sound, "-i", tmp_path / "in.srt", "-c:s", codec, tmp_path / name)
    assert [cue.text for cue in read_cues(tmp_path / name, 3, StreamSettings())] == [r"See C:\temp, now"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "WEBVTT\n",
        "$GPRMC,081836,A,3751.65,S\n",
        subrip(*(f"F/2.8, SS 1/{n}00, ISO 100, EV {n - 3}, GPS (8.{n}, -47.1, 19), H {n}.5m" for n in range(9))),
        subrip(*(f"2026-03-01 08:00:0{n}" for n in range(9))),
        subrip(*(f"sprite.jpg#xywh={160 * n},0,160,90" for n in range(9))),
        subrip(*(f"thumbs/{n}.jpg" for n in range(9))),
        subrip("Welcome", "The budget for next year", "Questions", seconds=60),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_speech_is_skipped_for_the_next(read, text):
    assert [cue.text for cue in read(srt=text, vtt=ROLLING)] == ["the budget", "is agreed", "at last"]


@pytest.mark.parametrize("data", ['{"type": "car"}', "sprite.jpg#xywh=0,0,160,90", "$GPRMC,080000,A,4807.038,N*6A"])
def test_data_is_no_speech_however_few_its_cues(read, data):
    assert read(vtt=f"WEBVTT\n\n00:01.000 --> 00:02.000\n{data}\n") == []


def test_the_headers_of_joined_webvtt_segments_are_no_words(read):
    header = "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n\n"
    text = f"{header}00:01.000 --> 00:02.000\nOne\n\n{header}00:03.000 --> 00:04.000\nTwo\n"
    assert read(vtt=text) == [Cue(1, 2, "One"), Cue(3, 4, "Two")]


def test_telemetry_need_not_be_utf8(tmp_path, read):
    (tmp_path / "a.SRT").write_text(subrip(*(f"{n}°C, ISO 100" for n in range(9))), "latin-1", newline="\r\n")
    assert read() == []


@pytest.mark.parametrize(
    ("heard", "shown", "left"),
    [
        ("we drove her to the hospital at night", "Chapter two: the journey", None),
        ("we drove her to the hospital at night", "Wir fuhren sie nachts ins Krankenhaus", None),
        ("we drove her to the hospital at night", "ALT 20 m, heading north", None),
        ("we drove her too the hospitle at knight", "We drove her to the hospital at night.", ""),
        ("bonjour mes chers amis and then we all left", "Bonjour, mes chers amis !", "and then we all left"),
        ("我们 去 医院 了", "我们去医院了。", ""),
        ("我们 去 医院 了", "第二章：旅程", None),
    ],
)
def test_a_subtitle_stands_only_for_speech_that_it_tells(heard, shown, left):
    speech = replace(from_cue("tv", Cue(1, 4, heard)), source="speech")
    told = deduplicated([speech, from_cue("tv", Cue(0.5, 4, shown))])
    assert " ".join(one.text for one in told if one.source == "speech") == (heard if left is None else left)

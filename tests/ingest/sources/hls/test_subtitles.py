"""Subtitle renditions: which is taken, when its cues are, and what its failure costs."""

import m3u8
import pytest
from httpx import URL

from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.hls import subtitles
from framelore.ingest.sources.hls.playlist import HlsSegment, Resource, choose
from framelore.ingest.sources.hls.subtitles import WRAP_SECONDS, CueTimeline, Subtitles, read_segment
from framelore.ingest.sources.hls.timeline import Slot
from framelore.ingest.types.media import Cue, Frame, Lost
from tests.ingest.capture.test_live import watching
from tests.ingest.films import H264, film, number, of_kind
from tests.ingest.sources.test_broadcasts import SECRET, assert_whole, side_by_side
from tests.servers.broadcasts import LivePlaylist, Site, cut

MASTER = """#EXTM3U
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="other",NAME="fr",LANGUAGE="fr",URI="other"
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="signs",LANGUAGE="de",FORCED=YES,URI="signs"
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="de",LANGUAGE="de-AT",URI="de"
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",LANGUAGE="eng",DEFAULT={default},URI="{address}"
#EXT-X-STREAM-INF:BANDWIDTH=90000,RESOLUTION=192x128,SUBTITLES="s"
live.m3u8
"""


def vtt(*cues, stamp=None, local="00:00:00.000"):
    head = "" if stamp is None else f"X-TIMESTAMP-MAP=MPEGTS:{round(stamp * 90_000) % 2**33},LOCAL:{local}\r\n"
    body = "".join(f"\r\n00:{start:06.3f} --> 00:{end:06.3f}\r\n{text}\r\n" for start, end, text in cues)
    return f"WEBVTT\r\n{head}{body}".encode()


def slot(aired, discontinuity=0):
    return Slot(HlsSegment(0, 4, Resource(URL("http://127.0.0.1/")), discontinuity=discontinuity), aired)


def given(texts, pictures):
    """Each picture is a slot and its first stamp. All the subtitles are there before the first."""
    waiting = [Subtitles(where, read_segment(content)) for where, content in texts]
    timeline, cues = CueTimeline(lambda: waiting.pop(0) if waiting else None, "en"), []
    for where, stamp in pictures:
        timeline.play(where, stamp, where.aired)
        cues += timeline.due(where.aired + 4)
    return [(round(cue.time, 2), cue.text) for cue in cues]


@pytest.mark.parametrize(
    ("languages", "default", "chosen"),
    [
        ((), "YES", ("en", "en")),
        (("de", "en"), "YES", ("de", "de")),
        (("fr",), "YES", ("en", "en")),
        (("fr",), "NO", None),
    ],
)
def test_the_rendition_goes_by_language_then_default_and_is_never_forced(languages, default, chosen):
    assert choose(m3u8.loads(MASTER.format(default=default, address="en")), 720, languages).subtitles == chosen


def test_the_map_ties_cues_to_stamps_and_without_one_they_are_stamps():
    assert read_segment(vtt((31, 32, "Hi"), stamp=10, local="00:30.000")) == [Cue(11, 12, "Hi")]
    assert read_segment(vtt((31, 32, "Hi"))) == [Cue(31, 32, "Hi")]
    assert read_segment(b"") == read_segment(vtt((1, 2, "Hi"), stamp=0, local="1..2")) == []
    with pytest.raises(Outage, match="not WebVTT"):
        read_segment(b"<html>Sorry</html>")


def test_a_cue_in_two_segments_counts_once_and_a_word_said_twice_counts_twice():
    first = vtt((0, 1, "No."), (1, 2, "No."), (3, 5, "Whole"), (3.5, 4, "Cut"))
    texts = [(slot(100), first), (slot(104), vtt((3, 5, "Whole"), (4, 6, "Cut"), (7, 8, "Whole")))]
    found = given(texts, [(slot(100), 0), (slot(104), 4)])
    assert found == [(100, "No."), (101, "No."), (103, "Whole"), (103.5, "Cut"), (107, "Whole")]


def test_cues_go_on_where_the_stamps_wrap():
    texts = [(slot(100), vtt((1, 2, "before"), (5, 6, "after"), stamp=WRAP_SECONDS - 4))]
    assert given(texts, [(slot(100), WRAP_SECONDS - 4), (slot(104), 0)]) == [(101, "before"), (105, "after")]


@pytest.mark.parametrize("counted_from", [0, 7])
def test_a_cue_goes_with_its_own_side_of_a_discontinuity(counted_from):
    texts = [
        (slot(96 + 4 * n, counted_from + n), vtt((1, 2, text))) for n, text in enumerate(("gone", "news", "advert"))
    ]
    pictures = [(slot(100, 1), 0), (slot(104, 2), 0), (slot(108, 2), 4), (slot(112, 2), 8)]
    assert given(texts, pictures) == [(101, "news"), (105, "advert")]


def test_captions_that_scroll_give_each_line_once():
    lines = [(n, n + 1, f"line {n}\r\nline {n + 1}") for n in range(4)]
    assert [text for _, text in given([(slot(0), vtt(*lines))], [(slot(0), 0)])][2:] == ["line 3", "line 4"]


async def test_live_subtitles_come_with_their_picture_and_their_failure_costs_nothing_else(
    tmp_path, monkeypatch, capfd, nothing_shed
):
    monkeypatch.setattr(subtitles, "RETRY_SECONDS", (0.2, 0.5))
    show = film(tmp_path / "show.mp4", 40, *H264, "-g", 10, "-bf", 0)

    def broadcast(name, origin=0, address="text.m3u8"):
        """Frame 10 n has the stamp `origin` + n, and a cue that lasts into the next segment."""
        stamps = ("-output_ts_offset", origin + 10, "-muxdelay", 0, "-avoid_negative_ts", "disabled")
        picture = LivePlaylist(cut(show, tmp_path / name, *stamps))
        text = LivePlaylist(m3u8.Segment(f"{n}.vtt", duration=1) for n in range(40))
        for n in range(40):
            cues = [(at, at + 1.5, f"<v Ann>Second {at}") for at in range(max(0, n - 1), n + 1)]
            (tmp_path / name / f"{n}.vtt").write_bytes(vtt(*cues, stamp=origin + 10))
        site.url(f"{name}/live.m3u8", picture)
        site.url(f"{name}/text.m3u8", text)
        return name, site.url(f"{name}/master.m3u8", MASTER.format(default="YES", address=address)), text

    async def plays(name, url, text, fails=False):
        async with watching(tmp_path / f"{name}-clips", url, headers={"Authorization": SECRET}) as viewer:
            if fails:
                text.status = 503
                await viewer.until(Frame, 8)
                assert not of_kind(Cue, viewer.items)
                text.status = 200
            await viewer.until(Cue, 6)
            frame = await viewer.until(Frame)
        cues, zero = of_kind(Cue, viewer.items), frame.time - number(frame.image) / 10
        seconds = [int(cue.text.split()[1]) for cue in cues]
        assert seconds == list(range(seconds[0], seconds[0] + len(cues))), name
        assert [cue.time - zero for cue in cues] == pytest.approx(seconds, abs=0.1), name
        assert {(cue.speaker, cue.language) for cue in cues} == {("Ann", "en")} and not of_kind(Lost, viewer.items)
        assert_whole(viewer.items)

    async def plays_without(name, url, _):
        async with watching(tmp_path / f"{name}-clips", url) as viewer:
            await viewer.until(Frame, 10)
        assert not of_kind(Cue, viewer.items) and not of_kind(Lost, viewer.items)

    with Site(tmp_path) as site:
        local = (tmp_path / "local.m3u8").as_uri()
        cases = (
            broadcast("plain"),
            broadcast("wraps", WRAP_SECONDS - 13),
            broadcast("fails"),
            broadcast("file", 0, local),
        )
        await side_by_side(plays(*cases[0]), plays(*cases[1]), plays(*cases[2], True), plays_without(*cases[3]))
    assert {headers["Authorization"] for path, headers in site.requests if path.endswith(".vtt")} == {SECRET}
    logged = "".join(capfd.readouterr())
    assert "not an http(s) address" in logged and "503" in logged and SECRET not in logged

from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

from framelore.ingest.keyframes.clocks import ClockFilter
from framelore.ingest.types.observations import ScreenText
from framelore.models.skills import Box, TextLine
from tests.ingest.stage import WIDTH, Actor, Stage, backdrop

ONLY = {"stages": ["screen_text"]}


def screen(words_at, score=0.99, top=22):
    """A stage that shows `words_at(time)`, a list of lines, and reads them without fault."""

    def paint(time):
        image = np.full((180, 320, 3), 235, np.uint8)
        for row, words in enumerate(words_at(time)):
            cv2.putText(image, words, (10, top + 18 + 60 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)
        return image

    def read(image):
        lines = enumerate(words_at(stage.time))
        return [
            TextLine(w, score, Box(0.03, (top + 60 * n) / 180, 0.04 * len(w), (top + 23 + 60 * n) / 180))
            for n, w in lines
        ]

    stage = Stage(setting=paint, read_screen=read, settings=ONLY)
    return stage


def texts_of(stage):
    return [text.text for text in stage.all(ScreenText)]


def clock(form):
    return lambda time: datetime.fromtimestamp(1_772_409_570 + time, UTC).strftime(form)


async def test_each_slide_is_read_once_and_lasts_while_it_is_shown():
    slides = [["Quarterly results"], ["Sales rose", "by a third"], [], ["Any questions"]]
    stage = await screen(lambda time: slides[int(time // 15)]).play_all(60)

    texts = stage.all(ScreenText)
    assert [text.text for text in texts] == ["Quarterly results", "Sales rose\nby a third", "Any questions"]
    assert [time for text in texts for time in (text.start, text.end)] == pytest.approx(
        [0, 15, 15, 30, 45, 60], abs=1.5
    )
    assert stage.calls("read_screen") <= 4


async def test_a_clock_is_soon_left_alone_while_new_words_beside_it_are_read():
    stage = screen(lambda time: [f"12:{time // 60:02.0f}:{int(time) % 60:02}", *["Gate closed"] * (time > 100)])
    await stage.play(0, 100)
    assert stage.calls("read_screen") <= 6 and not stage.all(ScreenText)
    await stage.play(100, 103)
    assert texts_of(stage) == ["Gate closed"]


@pytest.mark.parametrize(
    "running",
    [
        *map(clock, ["%d/%m/%Y %I:%M:%S %p", "%m-%d-%Y %a %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%b %d %Y %I:%M%p"]),
        *map(clock, ["%d/%m/%Y%H:%M:%S%p", "%Y年%m月%d日 %H:%M:%S", "%d.%m.%Y %H.%M.%S", "%H:%M", "%Hh%Mm%Ss"]),
        *map(clock, ["CAM1 %Y-%m-%d %H:%M:%S", "%d. März %Y %H:%M:%S", "%H:%M:%S.%f", "REC %M:%S"]),
        lambda time: f"{round(time * 25):06}",
        lambda time: f"Frame {round(time * 25) + 100}",
    ],
)
async def test_a_cameras_clock_is_never_stored_with_a_sign(running):
    stage = screen(lambda time: [running(time), "NO PARKING"], top=2)
    for start, end in (0, 0.2), (0.2, 1.6), (1.6, 4), (4, 70):
        await stage.play(start, end, fps=5 if end < 5 else 1)
        assert texts_of(stage) == ["NO PARKING"]
    assert stage.calls("read_screen") <= 7


@pytest.mark.parametrize(
    ("running", "left"),
    [
        (clock("Front door %d/%m/%Y %H:%M"), ["Front door"]),
        (clock("LIV 3-1 CHE %M:%S"), ["LIV 3-1 CHE"]),
        (lambda time: f"Back in {9 - time // 60:.0f}:{59 - int(time) % 60:02}", ["Back in"]),
        (lambda time: f"Count {int(time * 7)}", []),
    ],
)
async def test_what_is_seen_to_run_is_taken_out_of_what_was_stored(running, left):
    assert texts_of(await screen(lambda time: [running(time)]).play_all(70, fps=2)) == left


@pytest.mark.parametrize("top", [2, 22])
@pytest.mark.parametrize(
    "sign",
    ["Open 9:00-17:00", "9:00 - 17:00", "Deadline 12/03/2026", "Due 12/03/2026 17:00", "12/03/2026", "Record 2:03:59"],
)
async def test_a_time_or_date_on_a_sign_is_kept(sign, top):
    stage = screen(lambda time: [sign, "Main hall"], top=top)
    for start, end in (0, 2), (2, 70):
        await stage.play(start, end, fps=5 if end < 5 else 1)
        assert [(text.text, text.start) for text in stage.all(ScreenText)] == [(f"{sign}\nMain hall", 0)]
    assert stage.calls("read_screen") <= 3


async def test_times_that_change_with_the_slide_are_kept():
    slides = ["Lunch 12:30", "Lunch 13:45", "Lunch 14:00"]

    assert texts_of(await screen(lambda time: [slides[int(time // 15)]]).play_all(45)) == slides


def test_a_clock_takes_its_date_with_it_and_leaves_a_timetable():
    stamp = [("03-01-2026", 0.02, 0.02), ("Sun", 0.13, 0.02), ("08:00:00", 0.24, 0.02)]
    table = [("Lunch", 0.1, 0.8), ("12:30", 0.5, 0.8), ("Close", 0.1, 0.9), ("17:00", 0.5, 0.9)]
    lines = [TextLine(text, 0.99, Box(x, y, x + 0.1, y + 0.05)) for text, x, y in stamp + table]
    clocks = ClockFilter()
    clocks.see(0, lines)
    clocks.see(2, lines)

    assert clocks.without_clocks(lines) == lines[3:]


async def test_a_number_that_changes_now_and_then_is_news_each_time():
    stage = await screen(lambda time: [f"Score {int(time // 20) * 11} to {int(time // 20) * 7}"]).play_all(100)

    assert len(stage.all(ScreenText)) == 5


async def test_a_busy_camera_with_no_text_is_read_ever_more_rarely():
    pacing = Actor("person", [(4 * n, 0.2 + 0.6 * (n % 2)) for n in range(60)])
    stage = await Stage(pacing, settings=ONLY).play_all(200, fps=2)

    assert stage.calls("read_screen") <= 5 and not stage.all(ScreenText)


async def test_an_unsure_reading_is_no_text():
    stage = await screen(lambda time: ["lIlll i11"], score=0.6).play_all(3)

    assert stage.calls("read_screen") == 1 and not stage.all(ScreenText)


async def test_a_title_over_a_moving_picture_is_read_at_once():
    panorama = np.hstack([backdrop(seed) for seed in range(8)]) // 2

    def film(time):
        image = panorama[:, round(time * 60) :][:, :WIDTH].copy()
        return cv2.putText(image, "Harbour news" * (time >= 5), (20, 110), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3, 2)

    def read(image):
        return [TextLine("Harbour news", 0.99, Box(0.07, 0.65, 0.6, 0.8))] * (stage.time >= 5)

    stage = Stage(setting=film, read_screen=read, settings=ONLY)
    await stage.play_all(8)

    assert [text.start for text in stage.all(ScreenText)] == [pytest.approx(6, abs=0.5)]

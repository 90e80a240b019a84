import cv2
import numpy as np
import pytest

from framelore.ingest.types.observations import ScreenText
from framelore.models.skills import Box, TextLine
from tests.ingest.stage import WIDTH, Actor, Stage, backdrop

ONLY = {"stages": ["screen_text"]}


def screen(words_at, score=0.99):
    """A stage that shows `words_at(time)`, a list of lines, and reads them without fault."""

    def paint(time):
        image = np.full((180, 320, 3), 235, np.uint8)
        for row, words in enumerate(words_at(time)):
            cv2.putText(image, words, (10, 40 + 60 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)
        return image

    def read(image):
        lines = enumerate(words_at(stage.time))
        return [
            TextLine(w, score, Box(0.03, (22 + 60 * n) / 180, 0.04 * len(w), (45 + 60 * n) / 180)) for n, w in lines
        ]

    stage = Stage(setting=paint, read_screen=read, settings=ONLY)
    return stage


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
    assert stage.calls("read_screen") <= 6 and len(stage.all(ScreenText)) <= 2
    await stage.play(100, 103)
    assert "Gate closed" in stage.all(ScreenText)[-1].text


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

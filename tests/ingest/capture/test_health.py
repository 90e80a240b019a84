import pytest

from framelore.ingest.capture.health import NO_PICTURE, ReconnectDelay, SampleRateCheck


def test_a_trouble_that_no_connection_cures_costs_fewer_and_fewer_until_it_has_been_away():
    delay, now = ReconnectDelay(), 0

    def borne():
        nonlocal now
        seconds = next(seconds for seconds in range(1000) if delay.is_due(NO_PICTURE, seconds, now + seconds))
        now += seconds
        return seconds

    assert [borne() for _ in range(8)] == [8, 16, 32, 64, 128, 256, 512, 512]
    now += 600
    assert borne() == 8


@pytest.mark.parametrize(
    ("sound", "picture", "wrong"),
    [(1, 1, False), (2, 1, True), (0.5, 1, True), (0.4, 0.4, False), (3, 3, False), (1, 10, False), (1, 0, False)],
)
def test_sound_has_the_wrong_rate_only_where_the_clock_and_the_picture_agree(sound, picture, wrong):
    now = 0
    check = SampleRateCheck(lambda: now)
    for step in range(200):
        now = step / 10
        check.see(now * picture)
        check.hear(sound / 10, after_gap=False)
    assert check.wrong == wrong

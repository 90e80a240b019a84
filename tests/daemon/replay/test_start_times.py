"""The start that a file's metadata gives."""

import pytest

from framelore.daemon.replay.start_times import examine
from tests.daemon.replay.test_cards import BERLIN, EIGHT
from tests.ingest.films import film


@pytest.mark.parametrize(
    ("name", "tags", "start", "is_guess"),
    [
        ("a.mp4", ["date=2026-03-01T08:00:00+0100"], 0, False),
        ("a.avi", ["date=2026-03-01 08:00:00"], 0, False),
        ("a.mka", ["DATE_RECORDED=2026-03-01T07:00:00Z"], 0, False),
        ("a.ogg", ["creation_time=2026-03-01T07:00:00Z"], 0, False),
        ("a.wav", ["origination_date=2026-03-01", "origination_time=08:00:00"], 0, False),
        ("a.mp4", ["date=20260301"], None, True),
        ("VID_20260301_080000.mp4", ["creation_time=2026-03-01T07:00:04Z"], 0, False),  # stamped at its end
        ("VID_20260301_080000.mp4", ["creation_time=2000-01-01T00:03:10Z"], 0, True),  # a clock that was never set
        ("a.mkv", ["creation_time=2226-03-01T07:00:00Z"], 73048 * 86400, True),
    ],
)
def test_each_containers_own_tag_gives_the_start(tmp_path, name, tags, start, is_guess):
    options = [word for tag in tags for word in ("-metadata", tag)] + ["-write_bext", 1] * name.endswith(".wav")
    clip = examine(film(tmp_path / name, 4, *options, picture=False), BERLIN, "auto", None)
    assert (clip.start and clip.start - EIGHT, bool(clip.doubt)) == (start, is_guess)

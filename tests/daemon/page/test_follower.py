from framelore.config.streams import StreamSettings
from framelore.daemon.page.follower import Follower
from framelore.ingest.pieces import SEGMENT_ORIGIN, Segment
from tests.ingest.films import H264, film


def test_the_last_picture_stands_while_the_next_segment_cannot_be_read(tmp_path):
    path = film(tmp_path / "whole.ts", 3, *H264, "-g", "100", sound=False)
    whole = Segment(path, SEGMENT_ORIGIN, SEGMENT_ORIGIN + 3, path.stat().st_size)
    begun = Segment(tmp_path / "begun.ts", whole.end, whole.end)
    begun.path.touch()
    follower = Follower()

    last = follower.look(whole, whole.end, StreamSettings())

    assert follower.look(begun, whole.end + 1, StreamSettings()).time == last.time

from dataclasses import replace

import pytest

from framelore.config.streams import StreamSettings
from framelore.daemon.page.live_view import TRACKING_DELAY_SECONDS, LiveDecoder, live_position
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.segment_reader import SEGMENT_ORIGIN, Segment
from tests.ingest.films import H264, film


def test_the_last_picture_stands_while_the_next_segment_cannot_be_read(tmp_path):
    path = film(tmp_path / "whole.ts", 3, *H264, "-g", "100", sound=False)
    whole = Segment(path, SEGMENT_ORIGIN, SEGMENT_ORIGIN + 3, path.stat().st_size)
    begun = Segment(tmp_path / "begun.ts", whole.end, whole.end)
    begun.path.touch()
    decoder = LiveDecoder()

    last = decoder.frame_at(whole, whole.end, StreamSettings())

    assert decoder.frame_at(begun, whole.end + 1, StreamSettings()).time == last.time


@pytest.mark.parametrize("first_frame", [1000.0002, 1000.0008])
def test_the_first_frame_is_found_whichever_way_its_segments_start_was_rounded(tmp_path, first_frame):
    footage = Footage(tmp_path, lambda _: StreamSettings())
    segment_index = footage.segment_index("tv")
    segment_index.put(segment := replace(segment_index.begin(first_frame), end=first_frame + 3, has_picture=True))

    assert live_position(footage, "tv", first_frame + TRACKING_DELAY_SECONDS) == (segment, pytest.approx(first_frame))

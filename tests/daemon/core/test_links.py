import pytest

from framelore.daemon.core.links import clip_of, frame_of, link_to
from framelore.query.types.references import ClipRef, FrameRef


@pytest.mark.parametrize(
    ("target", "link", "parse"),
    [
        (FrameRef("picture.door.1500.alert"), "/api/frames/picture.door.1500.alert", frame_of),
        (FrameRef.at("back-door", 1.5), "/api/frames/moment.back-door.1500", frame_of),
        (ClipRef("door", 1, 9.25), "/api/clips?stream=door&start=1.000&end=9.250", clip_of),
    ],
)
def test_links_keep_the_form_that_stored_alerts_hold(target, link, parse):
    assert link_to(target) == link
    assert parse(link) == target


def test_only_a_frame_of_the_clip_buffer_has_a_stream_and_a_time():
    assert FrameRef.at("back-door", 1.5).buffered == ("back-door", 1.5)
    assert FrameRef("picture.door.1500").buffered is None

import numpy as np

from framelore.ingest.capture.queue import MAX_ITEMS, CaptureQueue, Undecoded
from framelore.ingest.types.media import Connected, Lost, Shed, Sound
from tests.ingest.films import of_kind


def through(items):
    capture_queue = CaptureQueue(lambda: None)
    for item in items:
        capture_queue.put(item)
    return list(iter(capture_queue.take, None))


def pictures(seconds, key_every):
    return [Undecoded(second, second % key_every == 0, list) for second in range(seconds)]


def sound(time):
    return Sound(time, np.zeros(16000, np.float32))


def test_items_keep_their_order():
    items = [Connected(0, frozenset()), sound(0), *pictures(2, 1), sound(1), Lost(2, "gone")]
    assert list(map(id, through(items))) == list(map(id, items))


def test_old_pictures_are_shed_up_to_a_key_frame_and_sound_is_kept():
    items = through([*pictures(30, 4), *map(sound, range(30))])
    assert items[0] == Shed(0, 19, "sight", 20)
    assert [item.time for item in of_kind(Undecoded, items)] == list(range(20, 30))
    assert len(of_kind(Sound, items)) == 30


def test_after_shedding_a_key_frame_nothing_passes_until_the_next():
    assert through(pictures(26, 25)) == [Shed(0, 24, "sight", 25), Undecoded(25, True, list)]


def test_sound_is_bounded_by_time_and_by_count():
    assert through(map(sound, range(70)))[0] == Shed(0, 9, "hearing", 9)
    assert through([sound(0)] * (MAX_ITEMS + 5))[0].count == 5

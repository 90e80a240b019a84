import itertools
import random

import pytest
from aiortc.jitterbuffer import JitterBuffer
from aiortc.rtp import RtpPacket

from framelore.ingest.sources.webrtc.jitter_buffer import MAX_FRAME_PACKETS, VideoJitterBuffer


def packets(*sizes, marked=True):
    """Of frames with that many packets. Each holds its number in the frame."""
    sequence = itertools.count(65_000)
    for stamp, size in enumerate(sizes):
        for number in range(size):
            last = marked and number == size - 1
            packet = RtpPacket(marker=last, sequence_number=next(sequence) % 2**16, timestamp=3000 * stamp)
            packet._data = number.to_bytes(4)
            yield packet


def assembled(buffer, sent):
    results = [buffer.add(packet) for packet in sent]
    return sum(lost for lost, _ in results), [frame.data for _, frames in results for frame in frames]


def whole(*sizes):
    return [b"".join(number.to_bytes(4) for number in range(size)) for size in sizes]


def test_a_frame_of_the_largest_size_comes_out_whole_in_linear_time():
    class Counted(list):
        looks = 0

        def __getitem__(self, index):
            self.looks += 1
            return super().__getitem__(index)

    sizes = (2, 513, MAX_FRAME_PACKETS, 1)
    buffer, sent = VideoJitterBuffer(pytest.fail), list(packets(*sizes))
    buffer._packets = Counted(buffer._packets)
    sent.insert(900, sent.pop(600))
    assert assembled(buffer, sent) == (0, whole(*sizes))
    assert buffer._packets.looks < 20 * len(sent)


@pytest.mark.parametrize("size", [MAX_FRAME_PACKETS + 1, MAX_FRAME_PACKETS + 50, 3 * MAX_FRAME_PACKETS])
def test_a_larger_one_is_dropped_whole_and_counted_once(size):
    told = []
    assert assembled(VideoJitterBuffer(lambda: told.append(1)), packets(2, size, 600)) == (1, whole(2, 600)) and told


@pytest.mark.parametrize("marked", [True, False])
def test_loss_and_disorder_are_met_as_aiortc_meets_them(marked):
    chance = random.Random(1)
    sent = [one for one in packets(*chance.choices(range(1, 9), k=400), marked=marked) if chance.random() > 0.01]
    for index in chance.sample(range(1, len(sent) - 1), 100):
        sent[index], sent[index + 1] = sent[index + 1], sent[index]
    lost, frames = assembled(VideoJitterBuffer(pytest.fail), sent)
    assert (lost, frames) == assembled(JitterBuffer(512, is_video=True), sent) and lost and len(frames) > 300

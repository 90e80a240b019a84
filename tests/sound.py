import av
import numpy as np

from framelore.models.skills import SAMPLE_RATE


def read_sound(path):
    """A file's sound as Whisper takes it. faster-whisper's own reader fails on PyAV 19."""
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    with av.open(str(path)) as container:
        frames = [part for frame in (*container.decode(audio=0), None) for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]).astype(np.float32) / 2**15

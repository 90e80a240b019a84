"""Small films whose every frame shows its own number, and whose sound is a beep at the start of each second."""

import io
import subprocess

import av
import numpy as np

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.types.observations import Recording
from tests.needs import program

FPS = 10
BITS = 12
START = 1_800_000_000.0
H264 = ("-c:v", "libx264", "-preset", "veryfast", "-g", "20", "-sc_threshold", "0", "-pix_fmt", "yuv420p")
BARS = f"nullsrc=s={BITS}x1:r={FPS},format=gray,geq='255*mod(floor(N/pow(2,X)),2)'"
PICTURE = f"{BARS},scale=192:128:flags=neighbor,setsar=1"
SOUND = "aevalsrc='0.5*sin(2*PI*440*t)*lt(mod(t,1),0.2)':s=16000"


def ffmpeg(*arguments):
    command = [program("ffmpeg"), "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def film(path, seconds, *options, picture=True, sound=True):
    inputs = [source for source, wanted in ((PICTURE, picture), (SOUND, sound)) if wanted]
    ffmpeg(*(word for source in inputs for word in ("-f", "lavfi", "-i", source)), "-t", seconds, *options, path)
    return path


def tagged(path, degrees, mirrored=False):
    """A copy of its picture with a rotation tag."""
    copy = path.with_stem("tagged")
    with av.open(path) as source, av.open(copy, "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        track.set_display_rotation(degrees, hflip=mirrored)
        for packet in (one for one in source.demux(video=0) if one.size):
            packet.stream = track
            target.mux(packet)
    return copy


def number(image):
    height, width = image.shape[:2]
    return sum(1 << bit for bit in range(BITS) if image[height * 3 // 4, int((bit + 0.5) * width / BITS), 1] > 127)


def beeps(samples, rate):
    """When each beep begins, in seconds."""
    loud = np.flatnonzero(np.abs(samples) > 0.2)
    return list(loud[np.diff(loud, prepend=-rate) > rate / 2] / rate)


def of_kind(kind, items):
    return [item for item in items if isinstance(item, kind)]


async def played(path, **settings):
    return [item async for item in play_file(probe(path), START, StreamSettings(**settings))]


def replayed(folder, *paths, **settings):
    """Footage whose stream "tv" is those files, one after another from START."""
    footage = Footage(folder / "clips", lambda _: StreamSettings(**settings))
    start = START
    for file in map(probe, paths):
        end = start + file.duration
        footage.add_recording(
            Recording(id="r", stream="tv", start=start, end=end, path=str(file.path), fingerprint=file.fingerprint)
        )
        start = end
    return footage


class Clip:
    """What a player makes of an MP4. Opening one checks that it is of the kind that every browser plays."""

    def __init__(self, data):
        assert data.index(b"moov") < data.index(b"mdat")
        self.times, self.images, self.beeps = [], [], []
        with av.open(io.BytesIO(data)) as container:
            self.duration = container.duration / av.time_base
            self.codecs = [stream.codec_context.name for stream in container.streams]
            assert self.codecs in (["h264", "aac"], ["h264"], ["aac"])
            sounds = []
            for frame in container.decode():
                if isinstance(frame, av.VideoFrame):
                    assert frame.format.name in ("yuv420p", "yuvj420p")
                    self.times.append(frame.time)
                    self.images.append(frame.to_ndarray(format="rgb24"))
                    self.rotation = frame.rotation
                else:
                    sounds.append(frame)
        if sounds:
            samples = np.concatenate([frame.to_ndarray()[0] for frame in sounds])
            self.loudness = np.abs(samples).max()
            self.beeps = [sounds[0].time + time for time in beeps(samples, sounds[0].sample_rate)]

    @property
    def numbers(self):
        return [number(image) for image in self.images]

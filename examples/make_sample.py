"""Makes sample.mp4. It needs `pip install av scikit-image piper-tts huggingface-hub`. CREDITS.md names the sources."""

from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image
from piper import PiperVoice
from skimage import data

WIDTH, HEIGHT, FPS = 640, 480, 10
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SHOTS = [  # photograph, seconds
    (data.astronaut, 6),
    (data.rocket, 8),
    (data.chelsea, 11),
    (data.coffee, 11),
    (data.hubble_deep_field, 10),
    (data.rocket, 10),
]
LINES = [  # start in seconds, words
    (0.5, "Good morning, and welcome to the launch site."),
    (4.5, "The rocket carries a weather satellite."),
    (8.5, "The launch was moved to Thursday, because the wind was too strong."),
    (46.5, "We are back. The countdown starts at noon, and the flight takes twelve minutes."),
]


def frames():
    """Each photograph, with a slow zoom towards its upper middle."""
    for photograph, seconds in SHOTS:
        picture = Image.fromarray(photograph())
        fit = min(picture.width / WIDTH, picture.height / HEIGHT)
        for zoom in np.linspace(1, 0.9, seconds * FPS):
            width, height = WIDTH * fit * zoom, HEIGHT * fit * zoom
            left, top = (picture.width - width) / 2, (picture.height - height) / 5
            yield picture.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC, (left, top, left + width, top + height))


def soundtrack():
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    rate = voice.config.sample_rate
    samples = np.zeros(sum(seconds for _, seconds in SHOTS) * rate, np.float32)
    for start, words in LINES:
        spoken = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(words)])
        samples[int(start * rate) :][: len(spoken)] = 0.7 * spoken
    return samples, rate


def main():
    samples, rate = soundtrack()
    with av.open(Path(__file__).with_name("sample.mp4"), "w", options={"movflags": "faststart"}) as file:
        file.metadata["creation_time"] = "2026-03-01T08:00:00Z"
        video = file.add_stream("libx264", FPS, {"crf": "30", "g": str(2 * FPS)}, width=WIDTH, height=HEIGHT)
        audio = file.add_stream("aac", rate, layout="mono", bit_rate=48_000)
        for picture in frames():
            file.mux(video.encode(av.VideoFrame.from_image(picture)))
        sound = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        sound.sample_rate, sound.pts = rate, 0
        file.mux([*video.encode(), *audio.encode(sound), *audio.encode()])


if __name__ == "__main__":
    main()

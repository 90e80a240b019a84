"""The plain way to do framelore's work: the same models through stock transformers, in float32.

    python -m bench.cost.baseline FILE [--pictures SECONDS]

Each of 2 frames a second is detected on and embedded, a frame is captioned every 10 s, and all sound goes through
Whisper in windows of 30 s. The inputs are as small as framelore's: the detector's area, no image splitting, and the
same limit on a caption. It tracks nothing and stores nothing. It prints what the pictures and the sound cost.
"""

import argparse
import json
import math
import time
from contextlib import contextmanager

import av
import numpy as np
import torch
import transformers

from framelore.config.models import ModelSettings
from framelore.memory.scenes.captioner import EMBEDDED_PROMPT, EMBEDDED_TOKENS
from framelore.models.runtime.download import model_folder
from framelore.models.skills import SAMPLE_RATE

FRAMES_A_SECOND = 2
CAPTION_EVERY_SECONDS = 10
WINDOW_SECONDS = 30
SETTINGS = ModelSettings()


def load(kind, key, **options):
    folder = model_folder(getattr(SETTINGS, key), f"models.{key}")
    model = kind.from_pretrained(folder, dtype=torch.float32).eval()
    return model, transformers.AutoProcessor.from_pretrained(folder, **options)


class Eyes:
    def __init__(self):
        self._detector = load(transformers.AutoModelForObjectDetection, "detector")
        self._embedder = load(transformers.AutoModel, "image_text")
        self._captioner = load(transformers.AutoModelForImageTextToText, "vision", do_image_splitting=False)

    def detect(self, image):
        model, processor = self._detector
        scale = SETTINGS.detector_size / math.sqrt(image.width * image.height)
        size = {"height": round(image.height * scale), "width": round(image.width * scale)}
        return processor.post_process_object_detection(model(**processor(image, size=size, return_tensors="pt")))

    def embed(self, image):
        model, processor = self._embedder
        return model.get_image_features(**processor(images=image, return_tensors="pt"))

    def caption(self, image):
        model, processor = self._captioner
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": EMBEDDED_PROMPT}]}]
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
        inputs = processor(text=prompt, images=[image], return_tensors="pt")
        # The model's own config turns the attention cache off, which nobody would leave so.
        tokens = model.generate(**inputs, max_new_tokens=EMBEDDED_TOKENS, do_sample=False, use_cache=True)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


@contextmanager
def timed(spent):
    cpu, wall = time.process_time(), time.monotonic()
    yield
    spent |= {"cpu": time.process_time() - cpu, "wall": time.monotonic() - wall}


def frames(file, seconds):
    due = 0
    with av.open(file) as container:
        first = None
        for frame in container.decode(video=0):
            first = frame.time if first is None else first
            if frame.time - first >= seconds:
                return
            if frame.time - first >= due / FRAMES_A_SECOND:
                yield frame.to_image()
                due += 1


def watch(file, seconds):
    eyes, spent, captions, count = Eyes(), {}, [], 0
    # Weights are read from the disk at their first use. That is part of loading, and must not be scaled.
    first = next(frames(file, seconds))
    eyes.detect(first), eyes.embed(first)
    with timed(spent):
        for count, image in enumerate(frames(file, seconds), 1):
            eyes.detect(image), eyes.embed(image)
            if (count - 1) % (CAPTION_EVERY_SECONDS * FRAMES_A_SECOND) == 0:
                captions.append(eyes.caption(image))
    return spent | {"seconds": count / FRAMES_A_SECOND, "text": captions}


def listen(file, language):
    (model, processor), spent, texts = load(transformers.AutoModelForSpeechSeq2Seq, "speech"), {}, []
    with timed(spent), av.open(file) as container:
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        parts = (part for frame in container.decode(audio=0) for part in resampler.resample(frame))
        samples = np.concatenate([part.to_ndarray()[0] for part in parts])
        for start in range(0, len(samples), WINDOW_SECONDS * SAMPLE_RATE):
            window = samples[start : start + WINDOW_SECONDS * SAMPLE_RATE]
            features = processor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
            texts += processor.batch_decode(model.generate(features, language=language), skip_special_tokens=True)
    return spent | {"seconds": len(samples) / SAMPLE_RATE, "text": texts}


@torch.inference_mode()
def main(file, pictures, language):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with av.open(file) as container:
        has_pictures, has_sound = bool(container.streams.video and pictures), bool(container.streams.audio)
    work = {"pictures": watch(file, pictures)} if has_pictures else {}
    print(json.dumps(work | ({"sound": listen(file, language)} if has_sound else {})))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--pictures", type=float, default=math.inf, help="look at only so many leading seconds")
    parser.add_argument("--language", help="tell Whisper what is spoken")
    main(**vars(parser.parse_args()))

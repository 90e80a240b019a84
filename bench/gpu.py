"""What half precision and batches gain on a CUDA GPU, and what they change in the results.

python -m bench.gpu VIDEO [--only NAME…] [--model KEY=FOLDER…]

Each model runs through its adapter, so a time includes scaling the pictures and reading the outputs. The baseline is
the same adapter on the same GPU, in float32 and one item at a time. CTranslate2's baseline is the CPU.
The target of each row: results that agree with the baseline's, in no more time.
"""

import argparse
import math
import statistics
import time
from functools import partial

import cv2
import numpy as np
import torch

from bench.support.rig import report
from framelore.config.models import ModelSettings
from framelore.models.adapters.registry import load_model
from framelore.models.skills import SAMPLE_RATE, WHOLE, Look

FRAMES = 32
ROUNDS = 5
CAPTION, CAPTION_TOKENS = "Describe this picture in one sentence.", 40
QUESTION = "Who left the parcel by the door?"
PASSAGES = [
    f"At {hour} o'clock {who} {deed}. Then the street was quiet for a while, and it began to rain."
    for hour in (7, 11)
    for who in ("a courier", "the neighbour", "a child in a red coat", "Maria")
    for deed in ("left a parcel by the door", "rang the bell twice", "walked past with a dog", "parked a white van")
]
SURE = 0.7
"""A detection of the baseline with this score should be found again."""
MIN_COSINE, MAX_SCORE_SHARE, MIN_SAME, MAX_EDGE = 0.999, 0.01, 0.9, 0.01
"""What counts as agreeing. Each comparison gives whether it does, and its figures."""


def frames_of(video):
    capture, frames = cv2.VideoCapture(video), []
    for position in np.linspace(0, capture.get(cv2.CAP_PROP_FRAME_COUNT) - 1, FRAMES):
        capture.set(cv2.CAP_PROP_POS_FRAMES, int(position))
        frames.append(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))
    return frames


def timed(run, items, rounds=ROUNDS):
    """Median milliseconds for an item, and the results. Adapters return host values, so the GPU has finished."""
    results, seconds = run(items), []
    for _ in range(rounds):
        began = time.perf_counter()
        run(items)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds) / len(items), results


def singly(run):
    return lambda items: [result for item in items for result in run([item])]


def compare_vectors(expected, got):
    least = min(a @ b for a, b in zip(expected, got, strict=True))
    return least >= MIN_COSINE, f"least cosine {least:.5f}"


def compare_scores(expected, got):
    error, spread = np.abs(np.subtract(expected, got)).max(), np.ptp(expected)
    return error <= MAX_SCORE_SHARE * spread, f"scores within {error:.3f}, of a range of {spread:.1f}"


def compare_equal(expected, got):
    same = sum(a == b for a, b in zip(expected, got, strict=True))
    return same >= MIN_SAME * len(expected), f"{same} of {len(expected)} the same"


def compare_detections(expected, got):
    sure = [(one, found) for own, found in zip(expected, got, strict=True) for one in own if one.score >= SURE]
    errors = [
        min((np.abs(np.subtract(one.box, it.box)).max(), abs(one.score - it.score)) for it in alike)
        for one, found in sure
        if (alike := [it for it in found if it.label == one.label])
    ]
    edge, score = np.max(errors or [(0, 0)], axis=0)
    agrees = bool(sure) and len(errors) == len(sure) and edge <= MAX_EDGE
    return agrees, f"{len(errors)} of {len(sure)} found again, edges within {edge:.4f}, scores within {score:.3f}"


def measure_network(settings, part, call, items, compare):
    adapter = load_model(part, settings)
    network, run = adapter._network, partial(call, adapter)
    alone, _ = timed(singly(run), items)
    batched, got = timed(run, items)
    precision, memory = "float16" if network.half else "float32", torch.cuda.max_memory_allocated()
    network.half = False
    baseline, expected = timed(singly(run), items)
    return baseline, alone, batched, memory, precision, *compare(expected, got)


def measure_captions(settings, frames):
    vision = load_model("vision", settings)

    def run(images):
        return vision.describe_all(
            [[image] for image in images], [CAPTION] * len(images), [CAPTION_TOKENS] * len(images)
        )

    alone, _ = timed(singly(run), frames[:3], 2)
    batched, got = timed(run, frames, 2)
    precision, memory = vision._model.dtype, torch.cuda.max_memory_allocated()
    vision._model.float()
    baseline, expected = timed(singly(run), frames[:3], 2)
    return baseline, alone, batched, memory, precision, *compare_equal(expected, got[:3])


def measure_ctranslate(settings, part, call, items):
    from framelore.models.runtime.ctranslate2 import ctranslate_placement

    alone, got = timed(singly(partial(call, load_model(part, settings))), items, 2)
    on_cpu = load_model(part, settings.model_copy(update={"device": "cpu"}))
    baseline, expected = timed(singly(partial(call, on_cpu)), items, 2)
    return baseline, alone, alone, 0, " ".join(ctranslate_placement(settings)), *compare_equal(expected, got)


def measure_new_shapes(settings, frames):
    """Changed regions come in many shapes, and a GPU library plans anew for each. Here, no shape comes twice."""
    detector = load_model("detector", settings)
    detector.detect(frames[0])
    times = []
    for half, heights in ((False, range(128, 384, 64)), (True, range(160, 384, 64))):
        detector._network.half = half
        sizes = [(width, height) for width in range(128, 384, 32) for height in heights]
        began = time.perf_counter()
        for width, height in sizes:
            look = Look(WHOLE.region, math.sqrt(width * height) / settings.detector_size)
            detector.detect(cv2.resize(frames[0], (width, height)), look)
        times.append(1000 * (time.perf_counter() - began) / len(sizes))
    return times[0], times[1], times[1], torch.cuda.max_memory_allocated(), "float16", True, "results are not compared"


def cases(settings, frames):
    network, ctranslate = partial(measure_network, settings), partial(measure_ctranslate, settings)
    crops = [frame[:, left : left + 160] for frame in frames for left in (200, 400)]
    sound = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE).astype(np.float32)

    def phrases(model, texts):
        model._cache.get, model._cache.put = lambda _: None, lambda *_: None
        return model.embed_phrases(texts)

    def read(model, texts):
        return [span.text for span in model.read(QUESTION, texts)]

    def reason(model, texts):
        return [model.reason(f"{text}\n{QUESTION}", 8).text for text in texts]

    def hear(model, sounds):
        return [[word.text for part in model.transcribe(each, ["en"], []) for word in part.words] for each in sounds]

    return {
        "detector": partial(network, "detector", lambda m, x: m.detect_all(x), frames, compare_detections),
        "new_shapes": partial(measure_new_shapes, settings, frames),
        "image_text": partial(network, "image_text", lambda m, x: m.embed_images(x), frames, compare_vectors),
        "appearance": partial(network, "appearance", lambda m, x: m.embed_images(x), crops, compare_vectors),
        "phrases": partial(network, "phrases", phrases, PASSAGES, compare_vectors),
        "sentences": partial(network, "sentences", lambda m, x: m.embed_sentences(x), PASSAGES, compare_vectors),
        "reranker": partial(network, "reranker", lambda m, x: m.rerank(QUESTION, x), PASSAGES, compare_scores),
        "reader": partial(network, "reader", read, PASSAGES, compare_equal),
        "vision": partial(measure_captions, settings, frames),
        "reasoner": partial(ctranslate, "reasoner", reason, PASSAGES[:4]),
        "speech": partial(ctranslate, "speech", hear, [sound]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", help="at least 560 pixels wide")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the rows to measure")
    parser.add_argument("--model", nargs="+", default=[], metavar="KEY=FOLDER", help="instead of a default")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    known = cases(ModelSettings(**dict(pair.split("=", 1) for pair in arguments.model)), frames_of(arguments.video))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}. Milliseconds for an item.")
    print(
        "| model | baseline | alone | in batches | GPU memory, GB | against the baseline |\n|---|---|---|---|---|---|"
    )
    misses = []
    for name in arguments.only or known:
        torch.cuda.reset_peak_memory_stats()
        *times, memory, precision, agrees, figures = known[name]()
        agreement = f"{precision}: {figures}"
        misses += [f"{name} disagrees"] * (not agrees) + [f"{name} is slower"] * (times[-1] > times[0])
        print(
            "|", " | ".join([name, *(f"{ms:.1f}" for ms in times), f"{memory / 1e9:.1f}", agreement]), "|", flush=True
        )
    report(misses)


if __name__ == "__main__":
    main()

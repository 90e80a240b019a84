"""Whether weather is taken for activity, and animals or parcels are missed, when painted over real backgrounds.

    python -m bench.activity FOOTAGE

Each trial goes through H.264. No model is needed: the detector finds only a parcel's courier, and the embedder takes
every crop for a parcel. The targets: weather is activity in at most 10% of its trials, and 90% of the animals and of
the parcels are found.
"""

import argparse
import asyncio
import sys
from pathlib import Path

import av
import cv2
import numpy as np

from framelore.ingest.types.observations import Activity
from tests.ingest.background.outdoors import ANIMALS, BROWN, DARK, PALE, WEATHER, animal, exposure, painted
from tests.ingest.background.yard import CARDBOARD, STEP, Yard, caller, parcel_to_all, patch

MAX_STRAY, MIN_FOUND = 0.1, 0.9
"""The target, as shares of the trials."""
SECONDS, SIZE = 10, (426, 240)
PLACES = {
    "outside/crossing.mp4": BROWN,
    "outside/driveway_exposure.avi": PALE,
    "outside/driveway_pet_night.mp4": PALE,
    "outside/trailcam_chimps.mp4": BROWN,
    "camera/car-detection.mp4": DARK,
}
"""A lawn, a street, a drive at night, a pond and plain asphalt, each with the colour of its animals."""
PARCELS = {"as lit": (1, []), "in the dark": (0.3, []), "in snow": (1, WEATHER["light snow"])}


def background(path):
    with av.open(str(path)) as video:
        frames = [one.to_ndarray(format="rgb24") for n, one in enumerate(video.decode(video=0)) if n % 20 == 0]
    return np.median([cv2.resize(one, SIZE, interpolation=cv2.INTER_AREA) for one in frames], axis=0)


def encoded(ground, effects, fps, seconds=SECONDS):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = *SIZE, "yuv420p", fps
    encoder.options = {"crf": "26", "preset": "veryfast", "tune": "zerolatency", "g": "10", "threads": "1"}
    images = (painted(ground, tick / fps, effects) for tick in range(seconds * fps))
    return [bytes(packet) for image in images for packet in encoder.encode(av.VideoFrame.from_ndarray(image, "rgb24"))]


async def activity_in(packets, fps, *actors):
    decoder = av.CodecContext.create("h264", "r")
    images = [frame.to_ndarray(format="rgb24") for one in packets for frame in decoder.decode(av.Packet(one))]
    stage = Yard(*actors, setting=lambda time: images[round(time * fps)], embed_images=parcel_to_all)
    return (await stage.play_all(len(images) / fps, fps)).all(Activity)


def is_on_the_way(activity):
    """The animals walk three quarters down the picture."""
    return np.mean([box.top - 0.05 < 0.75 < box.bottom + 0.05 for _, box in activity.path]) > 0.5


async def report(footage):
    grounds = {place: background(footage / place) for place in PLACES}
    stray, found = [], {"animals": [], "parcels": []}
    for name, effects in WEATHER.items():
        told = [bool(await activity_in(encoded(ground, effects, 5), 5)) for ground in grounds.values()]
        print(f"{name}: taken for activity in {sum(told)} of {len(told)}", flush=True)
        stray += told
    for name, (how, effects, fps) in ANIMALS.items():
        films = (
            encoded(grounds[place], [animal(**{"colour": fur, **how}), *effects], fps) for place, fur in PLACES.items()
        )
        told = [any(map(is_on_the_way, await activity_in(film, fps))) for film in films]
        print(f"animal, {name}: found in {sum(told)} of {len(told)}", flush=True)
        found["animals"] += told
    for name, (light, effects) in PARCELS.items():
        parcel = [patch(STEP, CARDBOARD, 4, 12), exposure([(0, light)]), *effects]
        films = (encoded(ground, parcel, 5, seconds=17) for ground in grounds.values())
        kinds = [[one.kind for one in await activity_in(film, 5, caller(4), caller(12))] for film in films]
        told = [one == ["left", "taken"] for one in kinds]
        print(f"parcel, {name}: left, taken and no more in {sum(told)} of {len(told)}", flush=True)
        found["parcels"] += told
    print(f"stray: {sum(stray)} of {len(stray)} (target: at most {MAX_STRAY:.0%})")
    for kind, told in found.items():
        print(f"{kind} found: {sum(told)} of {len(told)} (target: at least {MIN_FOUND:.0%})")
    return np.mean(stray) <= MAX_STRAY and min(map(np.mean, found.values())) >= MIN_FOUND


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    cv2.setNumThreads(1)
    sys.exit(0 if asyncio.run(report(parser.parse_args().footage)) else 1)


if __name__ == "__main__":
    main()

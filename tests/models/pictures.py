"""Real frames for the tests of real models."""

import av

from tests.needs import footage


def frame_at(name, seconds):
    with av.open(str(footage(name))) as container:
        container.seek(int(seconds * av.time_base))
        return next(frame for frame in container.decode(video=0) if frame.time >= seconds).to_ndarray(format="rgb24")


def visitor():
    return frame_at("camera/one-by-one-person-detection.mp4", 8)


def empty_room():
    return frame_at("camera/one-by-one-person-detection.mp4", 1)


def two_cars():
    return frame_at("camera/car-detection.mp4", 16)


def gym():
    return frame_at("camera/meva_gym_G330_annotated.mp4", 30)

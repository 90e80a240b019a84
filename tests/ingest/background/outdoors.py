"""Weather, light and animals, painted over any picture. Each is a function of the time and a picture of floats."""

from functools import cache

import cv2
import numpy as np

DARK, PALE, BROWN, GREY = (32, 30, 30), (215, 205, 190), (125, 85, 50), (120, 120, 120)


@cache
def noise(seed, height, width, grain):
    """Smooth over `grain` pixels, with a deviation of 1."""
    cells = np.random.default_rng(seed).normal(size=(int(height / grain) + 2, int(width / grain) + 2))
    field = cv2.resize(cells.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    return field / field.std()


def moved(field, across, down=0.0):
    warp = np.float32([[1, 0, across], [0, 1, down]])
    return cv2.warpAffine(field, warp, field.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def oval(image, x, y, across, down, blur):
    height, width = image.shape[:2]
    shape = np.zeros((height, width), np.uint8)
    middle, axes = (
        (round(x * width * 16), round(y * height * 16)),
        (round(across * width * 8), round(down * height * 8)),
    )
    cv2.ellipse(shape, middle, axes, 0, 0, 360, 255, -1, cv2.LINE_AA, 4)
    return cv2.blur(shape.astype(np.float32) / 255, (blur, blur))[..., None]


def foliage(pixels):
    """Gusts run through the left half."""

    def paint(time, image):
        height, width = image.shape[:2]
        x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        gust = pixels * np.clip(4 - 8 * x / width, 0, 1) * (0.6 + 0.4 * np.sin(x / 40 - float(time)))
        across, down = (gust * np.sin(4 * time + 2 * noise(seed, height, width, 25)) for seed in (1, 2))
        return cv2.remap(image, x + across, y + down / 2, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    return paint


def shadow(size, blur, depth=0.55, speed=0.14):
    """Bluish, as the sky still lights it."""
    loss = np.float32([1.05, 1, 0.88]) * depth
    return lambda time, image: image * (1 - loss * oval(image, (time - 1) * speed - size / 2, 0.7, size, size, blur))


def dapple(time, image):
    """The shade of a tree in wind."""
    shade = moved(noise(3, *image.shape[:2], 14), 6 * np.sin(2.3 * time), 3 * np.sin(3.1 * time))
    shade[: len(shade) // 2] = 0
    return image * (1 - 0.5 * np.clip(3 * shade - 1, 0, 1))[..., None]


def headlights(time, image):
    beam = oval(image, (time - 2) * 0.3 - 0.3, 0.7, 0.45, 0.3, 21)
    return image * (1 + beam * np.float32([1.6, 1.4, 0.9])) + 12 * beam


def clouds(speed):
    """In a blue sky over the top third."""

    def paint(time, image):
        height, width = image.shape[:2]
        field = sum(noise(4, height // 3, width, grain) * grain / 50 for grain in (50, 20, 8, 4))
        cloud = np.clip(1.5 * moved(field, speed * width * time) - 0.3, 0, 1)[..., None]
        return np.vstack([np.float32([115, 160, 220]) * (1 - cloud) + 240 * cloud, image[height // 3 :]])

    return paint


def rain(drops):
    """No drop is in two frames."""

    def paint(time, image):
        random, layer = np.random.default_rng(round(time * 100)), np.zeros(image.shape[:2], np.uint8)
        height, width = layer.shape
        for x, y, near in random.random((random.poisson(drops), 3)):
            start, length = np.array([x * width, y * height]), height * (0.05 + 0.2 * near)
            ends = (tuple(point.astype(int).tolist()) for point in (start, start + length * np.array([0.2, 1])))
            cv2.line(layer, *ends, 50 + 110 * near, 1 + round(2 * near**3), cv2.LINE_AA)
        return _whitened(image, layer)

    return paint


def snow(flakes):
    def paint(time, image):
        layer = np.zeros(image.shape[:2], np.uint8)
        height, width = layer.shape
        for x, y, near in np.random.default_rng(5).random((flakes, 3)):
            fallen = y + time * (0.1 + 0.3 * near)
            across = (x + 0.37 * (fallen // 1) + 0.05 * time + 0.01 * np.sin(2 * time + 9 * x)) % 1
            place = round(across * width), round(fallen % 1 * height)
            cv2.circle(layer, place, 1 + round(near**3 * height / 70), 220, -1, cv2.LINE_AA)
        return _whitened(image, layer)

    return paint


def _whitened(image, layer):
    return image + (245 - image) * (cv2.blur(layer, (2, 2))[..., None] / np.float32(255))


def exposure(gains):
    """`gains` are (time, gain). The picture clips, and its tones bend."""

    def paint(time, image):
        gain = float(np.interp(time, *zip(*gains, strict=True)))
        return 255 * gain**0.7 * cv2.pow(image / 255, gain**-0.3)

    return paint


def infrared(time, image):
    """From 4 s on it is grey, plants are pale, and a lamp lights the middle."""
    if time < 4:
        return image
    grey = (image @ np.float32([0.3, 1.1, -0.4]))[..., None] * (0.6 + 0.7 * oval(image, 0.5, 0.7, 0.7, 0.8, 61))
    return np.repeat(grey * (1 + 0.6 * 0.3 ** (time - 4)), 3, axis=2)


def clock(time, image):
    layer = np.zeros(image.shape[:2], np.uint8)
    text = f"12:{(3595 + int(time)) // 60 % 60:02}:{(55 + time) % 60:05.2f}"
    cv2.putText(layer, text, (8, len(image) // 8), cv2.FONT_HERSHEY_SIMPLEX, len(image) / 300, 255, 2)
    return _whitened(image, layer)


def pulsing(time, image):
    """A starved encoder makes blocks of every tenth frame, and mends them in the next few."""
    blocks = cv2.resize(image, None, fx=1 / 6, fy=1 / 6, interpolation=cv2.INTER_AREA) // 12 * 12 + 6
    share = 0.6 ** (time % 2 * 5)
    return image * (1 - share) + share * cv2.resize(blocks, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def animal(route, length=0.09, colour=DARK, y=0.75):
    """Four legs, fur and a shadow. `route` is a list of (time, x), and `length` a share of the width."""
    times, xs = zip(*route, strict=True)

    def paint(time, image):
        if not times[0] <= time <= times[-1]:
            return image
        height, width = image.shape[:2]
        x, tall = float(np.interp(time, times, xs)), length * width / height
        parts = [(0, 0, 0.8, 0.36), (0.42, -0.14, 0.26, 0.24), (-0.5, -0.05, 0.3, 0.08)]
        parts += [(leg + 0.08 * np.sin(9 * x / length + 20 * leg), 0.22, 0.09, 0.3) for leg in (-0.28, -0.2, 0.2, 0.28)]
        body = np.max([oval(image, x + a * length, y + b * tall, c * length, d * tall, 2) for a, b, c, d in parts], 0)
        fur = moved(1 + 0.12 * noise(6, height, width, 5), x * width)[..., None] * np.float32(colour)
        ground = image * (1 - 0.3 * oval(image, x, y + 0.35 * tall, length, 0.15 * tall, 3))
        return ground * (1 - body) + fur * body

    return paint


def painted(image, time, effects, grain=2.0):
    """With a sensor's noise."""
    image = image.astype(np.float32)
    for effect in effects:
        image = effect(time, image).astype(np.float32)
    sensor = noise(7 + round(time * 5) % 11, *image.shape[:2], 1)[..., None]
    return np.clip(image + grain * sensor, 0, 255).astype(np.uint8)


WEATHER = {
    "breeze": [foliage(3)],
    "gale": [foliage(8)],
    "shadow of a cloud": [shadow(0.8, 41, speed=0.2)],
    "soft shadow": [shadow(0.2, 13)],
    "hard shadow": [shadow(0.25, 2)],
    "small hard shadow": [shadow(0.1, 2)],
    "dappled shade": [dapple],
    "headlights": [headlights],
    "slow clouds": [clouds(0.008)],
    "fast clouds": [clouds(0.03)],
    "drizzle": [rain(6)],
    "downpour": [rain(80)],
    "light snow": [snow(25)],
    "heavy snow": [snow(200)],
    "exposure steps": [exposure([(3, 1), (3.1, 1.8), (6, 1.8), (6.1, 0.6)])],
    "exposure ramps": [exposure([(1, 1), (5, 2.2), (9, 0.5)])],
    "infrared": [infrared],
    "clock": [clock],
    "pulsing": [pulsing],
}
"""None of it is activity."""

WALK = [(2, -0.05), (9, 1.05)]
HOPS = [(2, 0.0), (2.4, 0.04), (5, 0.04), (5.4, 0.085), (8, 0.085), (8.4, 0.13), (10, 0.13)]
ANIMALS = {
    "walking": ({"route": WALK}, [], 5),
    "small": ({"route": WALK, "length": 0.03}, [], 5),
    "large": ({"route": WALK, "length": 0.3}, [], 5),
    "black": ({"route": WALK, "colour": DARK}, [], 5),
    "grey": ({"route": WALK, "colour": GREY}, [], 5),
    "slow": ({"route": [(1, 0.0), (10, 0.11)], "length": 0.05}, [], 5),
    "stop and go": ({"route": HOPS, "length": 0.05}, [], 5),
    "in three frames": ({"route": [(3.9, 0.0), (4.5, 1.0)]}, [], 5),
    "at 2 frames a second": ({"route": WALK, "length": 0.05}, [], 2),
    "at 1 frame a second": ({"route": WALK, "length": 0.05}, [], 1),
    "in a gale": ({"route": WALK}, WEATHER["gale"], 5),
    "in a downpour": ({"route": WALK}, WEATHER["downpour"], 5),
    "in heavy snow": ({"route": WALK}, WEATHER["heavy snow"], 5),
    "in dappled shade": ({"route": WALK}, WEATHER["dappled shade"], 5),
}
"""The arguments of `animal`, the weather, and the frames a second."""

"""What can be set for each stream."""

import re
from itertools import pairwise
from math import dist
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, SecretStr, model_validator

from framelore.config.base import Key, Section, UserPath
from framelore.config.labels import standard_label
from framelore.config.names import ByName, Place, Title, name_key
from framelore.config.retention import ClipSettings, FrameBounds, MemoryBounds

Stage = Literal["speech", "sightings", "key_frames", "captions", "screen_text", "episodes"]
LEAST_WIDTH = 0.002
"""Of a zone or a mask, as a fraction of the frame: about two pixels."""


def _check_language(code: str) -> str:
    # Whisper knows Hawaiian and Cantonese, which have no code of two letters.
    if not re.fullmatch(r"[a-z]{2}|haw|yue", code):
        raise ValueError("give a two-letter ISO 639-1 code, such as en")
    return code


def _check_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    if not all(re.fullmatch(r"[A-Za-z0-9_.-]+", name) for name in headers):
        raise ValueError("a header's name has only letters, digits, '-', '_' and '.'")
    if {name.lower() for name in headers} & {"content-length", "transfer-encoding", "range"}:
        raise ValueError("Content-Length, Transfer-Encoding and Range can't be set")
    return headers


def _check_variant(variant: int | str) -> int | str:
    if variant in ("best", "worst", "audio"):
        return variant
    if not re.fullmatch(r"[1-9]\d{1,3}p?", str(variant)):
        raise ValueError('give a height such as 720, or "best", "worst" or "audio"')
    return int(str(variant).removesuffix("p"))


def _check_rotation(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise ValueError("give 0, 90, 180 or 270, in degrees clockwise")
    return degrees


def _check_line(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(points) < 2 or any(point == following for point, following in pairwise(points)):
        raise ValueError("give two or more points [x, y], each different from the one before")
    return points


def _check_directions(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) != 2 or name_key(names[0]) == name_key(names[1]):
        raise ValueError('give two different names, such as ["in", "out"]')
    return names


Fraction = Annotated[float, Field(ge=0, le=1)]
Points = tuple[tuple[Fraction, Fraction], ...]
"""As (x, y) fractions of the upright frame, from its top left."""
Polygon = Annotated[Points, Field(min_length=3, max_length=200)]
Word = Annotated[str, AfterValidator(lambda word: word.strip().lower())]


def rotated(points: Points, degrees: int) -> Points:
    """Where points lie once their frame is turned clockwise, by quarters."""
    for _ in range(degrees % 360 // 90):
        # Rounded, so that turning back gives the same numbers.
        points = tuple((round(1 - y, 12), x) for x, y in points)
    return points


def has_area(corners: Points) -> bool:
    """It is no point or line. Triangles are summed without their signs, so that an outline may cross itself."""
    (x0, y0), sides = corners[0], list(pairwise((*corners, corners[0])))
    area = sum(abs((ax - x0) * (by - y0) - (bx - x0) * (ay - y0)) for (ax, ay), (bx, by) in sides) / 2
    return 2 * area > LEAST_WIDTH * sum(dist(*side) for side in sides)


class Line(Section):
    points: Annotated[Points, Field(max_length=200), AfterValidator(_check_line)]
    directions: Annotated[tuple[Place, ...], AfterValidator(_check_directions)] = ("in", "out")
    """For one who walks along the points: a crossing to their right, and one to their left."""

    @model_validator(mode="before")
    @classmethod
    def _check_table(cls, given: object) -> object:
        # A zone is a bare list, so a line is easily written as one.
        if isinstance(given, list):
            raise ValueError("give a table with the key points, such as {points = [[0, 0.5], [1, 0.5]]}")
        return given


class StreamSettings(Section):
    title: Title | None = None
    """What people read and say in place of its name."""
    url: SecretStr | None = None
    record_url: SecretStr | None = None
    """The same camera's main stream, which is recorded while `url` is analysed."""
    ca_file: UserPath | None = None
    """The certificate, or its authority, that an encrypted source must show."""
    transport: Literal["tcp", "udp"] = "tcp"
    """How RTSP carries the media. UDP loses packets on a busy network."""
    headers: Annotated[dict[str, Key], Field(max_length=50), AfterValidator(_check_headers)] = {}
    """Sent with the requests of an http(s) source."""
    variant: Annotated[int | str, AfterValidator(_check_variant)] = 720
    """Which of a broadcast's renditions: the best up to this height, or "best", "worst" or "audio"."""
    stages: frozenset[Stage] = frozenset(get_args(Stage))
    caption_seconds: float | None = Field(None, ge=2, le=86400)
    """The period of captions while the picture changes. None is 30, or 10 with a served model."""
    labels: frozenset[Annotated[Word, AfterValidator(standard_label)]] | None = None
    """The detector's labels that count. None is all of them."""
    languages: tuple[Annotated[Word, AfterValidator(_check_language)], ...] = ()
    """ISO 639-1 codes of what is spoken. Empty is any language."""
    sound_track: int | None = Field(None, ge=1)
    """The only sound track to listen to, counted from 1."""
    vocabulary: tuple[str, ...] = ()
    speakers: bool = True
    """Tell speakers apart by voice, for which voice prints are stored."""
    subtitles: UserPath | None = None
    """For a file. None takes a subtitle file beside it, else its own text track."""
    rotate: Annotated[int, AfterValidator(_check_rotation)] = 0
    """Degrees clockwise that stand the picture upright, on top of any rotation tag."""
    zones: Annotated[dict[Place, Polygon], AfterValidator(ByName)] = {}
    lines: Annotated[dict[Place, Line], Field(max_length=50), AfterValidator(ByName)] = {}
    masks: tuple[Polygon, ...] = ()
    local: bool = False
    """Nothing of this stream is sent to a model server."""
    fps: float = Field(5, gt=0, le=30)
    """Frames a second that are analysed."""
    max_side: int = Field(960, ge=128, le=4096)
    """Pixels on the longer side of a frame that is analysed."""
    hardware_decoding: Literal["off", "vaapi", "qsv", "cuda"] = "off"
    priority: Literal["high", "normal", "low"] = "normal"
    """Under load shedding, streams of low priority lose their stages first."""
    clips: ClipSettings = ClipSettings()
    frames: FrameBounds = FrameBounds()
    memory: MemoryBounds = MemoryBounds()

    def with_shapes_rotated(self, degrees: int) -> Self:
        """The zones, lines and masks that are set, as they lie in a frame that is turned clockwise."""
        shapes = {
            "zones": ByName((name, rotated(corners, degrees)) for name, corners in self.zones.items()),
            "lines": ByName(
                (name, line.model_copy(update={"points": rotated(line.points, degrees)}))
                for name, line in self.lines.items()
            ),
            "masks": tuple(rotated(corners, degrees) for corners in self.masks),
        }
        return self.model_copy(update={key: shapes[key] for key in shapes.keys() & self.model_fields_set})

"""Reads a few seconds of a source."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import av
import numpy as np

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.cli.doctor.orientation import evidence_by_turn, upright_turn
from framelore.ingest.buffer.frames import read_frames
from framelore.ingest.buffer.recorder import REMUXED_CODECS
from framelore.ingest.buffer.segment_reader import Piece
from framelore.ingest.codec.container import seconds
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.codec.mixing import Mixer
from framelore.ingest.codec.probe import MediaFile
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect
from framelore.ingest.sources.base import Connection, Finder, Outage
from framelore.ingest.sources.paced_file import PacedFile
from framelore.models.client import ModelError, Models
from framelore.models.skills import Image

LEAST_SECONDS = 3.0
MOST_SECONDS = 12.0
"""It reads until a second key frame, within these bounds."""
GIVE_UP_SECONDS = 90.0
"""For all of one source, which includes yt-dlp's time and a broadcast's first segment."""
LONG_KEY_INTERVAL = 5.0
"""Seconds. The picture waits for a key frame after every reconnection."""
LARGE_PIXELS = 1920 * 1088
SILENT_PEAK = 1e-4
PICTURES, PICTURE_SECONDS = 3, 1.25
"""That tell which way is up, and the time between those of a camera. Each costs four calls of the detector."""


@dataclass
class _Sample:
    video: str | None
    audio: str | None
    size: tuple[int, int] | None = None
    frames: list[float] = field(default_factory=list)
    keys: list[float] = field(default_factory=list)
    pictures: list[Image] = field(default_factory=list)
    peak: float | None = None
    damaged: int = 0
    ended: bool = True
    cut_short: str | None = None


async def check_source(
    check: str, stream: str, settings: StreamSettings, find: Finder, models: Models | None = None
) -> list[Finding]:
    """With `models`, it also checks that the picture is upright."""
    if settings.url and settings.url.get_secret_value().lower().startswith("whip://"):
        return [Finding(check, "ok", f"It waits for a publisher at /whip/{stream}.")]
    stop = threading.Event()

    def connect() -> _Sample:
        with (source := find(stream, settings)).connect(stop) as connection:
            sample = _read(connection, settings)
            # A source that is left without this takes itself for lost.
            stop.set()
        if models and isinstance(source, PacedFile):
            sample.pictures = pictures_of(source.file, settings)
        return sample

    try:
        sample = await asyncio.wait_for(asyncio.to_thread(connect), GIVE_UP_SECONDS)
    except TimeoutError:
        return [Finding(check, "failed", f"It gave too little in {GIVE_UP_SECONDS:.0f} s. Check that it is on air.")]
    except (InputError, Outage) as error:
        return [Finding(check, "failed", str(error))]
    except av.FFmpegError as error:
        return [Finding(check, "failed", f"It can't be read ({error.strerror}). Try another codec at the source.")]
    except Exception as error:
        # One odd source must not end the other checks. The exception's own text may hold the URL.
        return [Finding(check, "failed", f"It can't be read ({type(error).__name__}). Check the URL, and the codec.")]
    finally:
        stop.set()
    if not sample.frames and sample.peak is None:
        cause = sample.cut_short or "Set it to H.264, with a key frame every 2 s."
        return [Finding(check, "failed", f"It connects, but nothing could be decoded. {cause}")]
    warnings = [Finding(check, "warning", text) for text in _warnings(sample, settings)]
    if models and (advice := await _rotation_advice(models, sample.pictures, settings)):
        warnings.append(Finding(check, "warning", advice))
    return [Finding(check, "ok", _describe(sample)), *warnings]


def pictures_of(file: MediaFile, settings: StreamSettings) -> list[Image]:
    """From all over it. It blocks."""
    times = [file.duration * (number + 0.5) / PICTURES for number in range(PICTURES)]
    with suppress(av.FFmpegError):
        frames = read_frames(Piece(file.path, 0, file.duration, frame_rate=file.frame_rate), times, settings)
        return [frame.image for frame in frames.values()]
    return []


async def _rotation_advice(models: Models, pictures: list[Image], settings: StreamSettings) -> str | None:
    try:
        turn = upright_turn(await evidence_by_turn(models, pictures))
    except ModelError:
        # The check of the models gives the cause.
        return None
    if not turn:
        return None
    return (
        f"The picture seems to be {'upside down' if turn == 180 else 'on its side'}, and the models find little in it "
        f"that way. If it is, set rotate = {(settings.rotate + turn) % 360}."
    )


def _read(connection: Connection, settings: StreamSettings) -> _Sample:
    video, audio = connection.tracks.video, connection.tracks.audio
    sample = _Sample(video.codec_context.name if video else None, audio.codec_context.name if audio else None)
    pictures = Decoder[av.VideoFrame](video) if video else None
    sounds = {track.index: Decoder[av.AudioFrame](track) for track in connection.tracks.sounds}
    transform = FrameTransform(pixel_aspect(video) if video else 1, settings.max_side, settings.masks, settings.rotate)
    mixer, began = Mixer(connection.tracks), 0.0
    try:
        for packet in connection.arrivals:
            if not isinstance(packet, av.Packet):
                continue
            # A station's first packet is held back until its opening burst is over.
            began = began or time.monotonic()
            if video and pictures and packet.stream_index == video.index:
                if packet.is_keyframe and (stamp := seconds(packet.pts, packet)) is not None:
                    sample.keys.append(stamp)
                for shown, picture in pictures.decode(packet):
                    sample.frames.append(shown)
                    sample.size = picture.width, picture.height
                    kept = len(sample.pictures)
                    if kept < PICTURES and shown - sample.frames[0] >= kept * PICTURE_SECONDS:
                        sample.pictures.append(transform.show(picture))
            elif (index := packet.stream_index) in sounds:
                for chunk in (chunk for sound in sounds[index].decode(packet) for chunk in mixer.add(index, *sound)):
                    sample.peak = max(sample.peak or 0, float(np.abs(chunk.mixed()).max()))
            if time.monotonic() - began > (MOST_SECONDS if video and len(sample.keys) < 2 else LEAST_SECONDS):
                sample.ended = False
                break
    except Outage as outage:
        sample.cut_short = str(outage)
    sample.damaged = sum(decoder.damaged_packets for decoder in (pictures, *sounds.values()) if decoder)
    return sample


def _describe(sample: _Sample) -> str:
    picture = "No picture"
    if sample.size:
        steps = [later - earlier for earlier, later in pairwise(sample.frames) if later > earlier]
        rate = f" at {1 / np.median(steps):.0f} frames a second" if steps else ""
        picture = f"Picture: {sample.video}, {sample.size[0]}×{sample.size[1]}{rate}"
    return f"{picture}. {'No sound' if sample.peak is None else f'Sound: {sample.audio}'}."


def _warnings(sample: _Sample, settings: StreamSettings) -> Iterator[str]:
    if sample.cut_short:
        yield f"It broke off within seconds: {sample.cut_short}"
    if sample.damaged:
        remedy = (
            'Set transport = "tcp".' if settings.transport == "udp" else "Check the network, or lower the bit rate."
        )
        yield f"{sample.damaged} packets were damaged. {remedy}"
    if sample.video and not sample.size:
        yield "It has a picture track, but no picture came. Set it to H.264, with a key frame every 2 s."
    if sample.audio and (sample.peak or 0) < SILENT_PEAK:
        yield "It has a sound track, but that was silent. If it should hear, switch the microphone on."
    if not sample.size:
        return
    interval = sample.keys[1] - sample.keys[0] if sample.keys[1:] else 0 if sample.ended else MOST_SECONDS
    if interval > LONG_KEY_INTERVAL:
        yield (
            f"Key frames are {interval:.0f} s or more apart, and the picture waits for one at each connection. "
            'Set their interval to 2 s, and switch "smart" or "plus" codecs off.'
        )
    # The stream that is only recorded is not decoded.
    if sample.size[0] * sample.size[1] > LARGE_PIXELS and settings.url != settings.record_url:
        yield "Decoding so large a picture is costly. Give the camera's low stream as url, and this as record_url."
    if sample.video == "hevc":
        yield "H.265 is converted each time that a clip is opened, which takes time. H.264 needs no conversion."
    elif sample.video not in REMUXED_CODECS:
        yield f"{sample.video} is encoded again for the clip buffer, which costs CPU. Use H.264 if the source has it."

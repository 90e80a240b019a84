"""An RTSP camera on loopback that misbehaves on cue, in ways that mediamtx would mend or refuse.

with ScriptedCamera(password="secret") as camera:
    ...read camera.url...
    camera.picture = None
"""

import base64
import hashlib
import itertools
import re
import select
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from urllib.parse import quote

import av
import numpy as np

from tests.ingest.films import BITS, FPS

USER = "viewer"
KEY_EVERY = 10
STEP = 0.05
"""Seconds of sound in a packet."""
ENCODERS = {
    "H264": ("libx264", {"preset": "ultrafast", "tune": "zerolatency", "qp": "20"}),
    "H265": ("libx265", {"preset": "ultrafast", "tune": "zerolatency", "x265-params": "log-level=none:pools=none"}),
}
SOUND_CODECS = {"PCMU": "pcm_mulaw", "PCMA": "pcm_alaw", "G726-32": "g726le", "AAL2-G726-32": "g726"}


@dataclass(frozen=True)
class Picture:
    """Each frame shows its number, under a sensor's grain. A still one is frame 0 for ever."""

    codec: str = "H264"
    size: tuple[int, int] = (192, 128)
    still: bool = False
    payload_type: int = 96
    intra_refresh: bool = False


@dataclass(frozen=True)
class Tone:
    """440 Hz, without a break."""

    codec: str = "PCMU"
    rate: int = 8000
    payload_type: int = 97


@cache
def frames_of(picture):
    """Forty seconds, as the NAL units of each frame."""
    name, options = ENCODERS[picture.codec]
    encoder = av.CodecContext.create(name, "w")
    (encoder.width, encoder.height), encoder.pix_fmt = picture.size, "yuv420p"
    encoder.time_base, encoder.gop_size, encoder.thread_count = Fraction(1, FPS), KEY_EVERY, 1
    encoder.options = {**options, **({"intra-refresh": "1"} if picture.intra_refresh else {})}
    width, height = picture.size
    packets = []
    for count in range(40 * FPS):
        number = 0 if picture.still else count
        bars = 50 + 150 * (number >> (np.arange(width) * BITS // width) & 1)
        image = np.random.default_rng(number // KEY_EVERY).integers(-6, 7, (height, width)) + 100
        image[height * 5 // 8 :] += bars - 100
        frame = av.VideoFrame.from_ndarray(image.astype(np.uint8), "gray").reformat(format="yuv420p")
        frame.pts = count
        packets += encoder.encode(frame)
    return [re.split(b"\0\0\0?\x01", bytes(packet))[1:] for packet in [*packets, *encoder.encode(None)]]


@cache
def payloads_of(tone):
    """One second."""
    samples = (16000 * np.sin(2 * np.pi * 440 * np.arange(tone.rate) / tone.rate)).astype(np.int16)
    encoder = av.CodecContext.create(SOUND_CODECS[tone.codec], "w")
    encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = tone.rate, "mono", "s16", 32000
    frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
    frame.sample_rate = tone.rate
    data = b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
    size = round(len(data) * STEP)
    return [data[start : start + size] for start in range(0, len(data), size)]


class ScriptedCamera:
    """Set its attributes at any time. A connection that is open is not told, as with a real camera."""

    def __init__(self, password="s3cret", auth="Digest", **attributes):
        self.password, self.auth = password, auth
        self.algorithms = [None]
        """The digests that it offers, in order. None is MD5 that is not named."""
        self.picture, self.tone = Picture(), Tone()
        self.sends = {"video", "audio", "application"}
        """Tracks that it announces and doesn't send on are silent. Sound's clock rests while it is."""
        self.answers = True
        self.restamp = lambda kind, seconds: seconds
        self.spoil = lambda kind, payload: payload
        """None loses the packet."""
        self.first_stamp = 1000
        self.plays = 0
        vars(self).update(attributes)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"rtsp://{USER}:{quote(password, safe='')}@{self.address}/live"
        self._born = time.monotonic()
        self._off = threading.Event()
        self._clients = set()
        self._threads = [threading.Thread(target=self._accept)]

    def __enter__(self):
        if self.picture:
            frames_of(self.picture)
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._off.set()
        self._threads[0].join()
        self.hang_up()
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def hang_up(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while not self._off.is_set():
            if select.select([self._listener], [], [], 0.1)[0]:
                self._clients.add(client := self._listener.accept()[0])
                self._threads = [*filter(threading.Thread.is_alive, self._threads)]
                self._threads.append(threading.Thread(target=self._serve, args=[client]))
                self._threads[-1].start()

    def _serve(self, client):
        with suppress(OSError), client, client.makefile("rb") as lines:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            channels = {}
            while request := b"".join(itertools.takewhile(bytes.strip, lines)).decode():
                if self.answers and self._reply(client, request, channels) == "PLAY":
                    self.plays += 1
                    self._play(client, channels)
                    break
        self._clients.discard(client)

    def _reply(self, client, request, channels):
        method, target, _ = request.split(maxsplit=2)
        headers = dict(re.findall(r"(?m)^([\w-]+): (.*?)\r$", request))
        status, extra, body = "200 OK", "Session: 1", ""
        if not self._admits(method, headers.get("Authorization", "")):
            names = [f', algorithm="{name}"' if name else "" for name in self.algorithms]
            extra = "\r\n".join(f'WWW-Authenticate: {self.auth} realm="r", nonce="n"{name}' for name in names)
            method, status = None, "401 Unauthorized"
        elif method == "DESCRIBE":
            body = self._description()
        elif method == "SETUP":
            channels[target.rsplit("/", 1)[1]] = int(re.search(r"interleaved=(\d+)", headers["Transport"])[1])
            extra += f"\r\nTransport: {headers['Transport']}"
        head = f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{extra}\r\nContent-Length: {len(body)}"
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        return method

    def _admits(self, method, proof):
        if self.auth == "Basic":
            return proof == "Basic " + base64.b64encode(f"{USER}:{self.password}".encode()).decode()
        fields = dict(re.findall(r'(\w+)="([^"]*)"', proof))
        digest = partial(hashed, fields.get("algorithm", "MD5"))
        secret, asked = digest(f"{USER}:r:{self.password}"), digest(f"{method}:{fields.get('uri')}")
        return fields.get("response") == digest(f"{secret}:n:{asked}")

    def _description(self):
        tracks = [("video", self.picture.payload_type, f"{self.picture.codec}/90000")] if self.picture else []
        if self.tone:
            tracks.append(("audio", self.tone.payload_type, f"{self.tone.codec}/{self.tone.rate}"))
        tracks.append(("application", 107, "vnd.onvif.metadata/90000"))
        lines = ["v=0", "o=- 0 0 IN IP4 127.0.0.1", "s=Camera", "t=0 0"]
        for kind, number, coding in tracks:
            lines += [f"m={kind} 0 RTP/AVP {number}", f"a=rtpmap:{number} {coding}", f"a=control:{kind}"]
        return "\r\n".join([*lines, ""])

    def _play(self, client, channels):
        sequences = {kind: itertools.count(65_500) for kind in channels}

        def send(kind, payload_type, seconds, rate, payload, last=True):
            stamp = (self.first_stamp + round(self.restamp(kind, seconds) * rate)) % 2**32
            header = struct.pack("!BBHII", 0x80, last << 7 | payload_type, next(sequences[kind]) % 2**16, stamp, 1)
            if (payload := self.spoil(kind, payload)) is not None:
                client.sendall(struct.pack("!cBH", b"$", channels[kind], len(header + payload)) + header + payload)

        began, samples = time.monotonic(), 0
        first = round((began - self._born) * FPS / KEY_EVERY) * KEY_EVERY
        for step in itertools.count():
            if self._off.wait(began + step * STEP - time.monotonic()):
                return
            # Requests from here on are keep-alives, reports and the teardown, and need no answer.
            if select.select([client], [], [], 0)[0] and not client.recv(65536):
                return
            picture, tone, sends = self.picture, self.tone, self.sends & set(channels)
            number, between = divmod(step, round(1 / FPS / STEP))
            if "video" in sends and not between:
                units = frames_of(picture)[(first + number) % len(frames_of(picture))]
                for count, unit in enumerate(units, 1):
                    send("video", picture.payload_type, number / FPS, 90_000, unit, count == len(units))
            if "audio" in sends:
                payload = payloads_of(tone)[step % len(payloads_of(tone))]
                send("audio", tone.payload_type, samples / tone.rate, tone.rate, payload)
                samples += round(tone.rate * STEP)
            if "application" in sends and not between:
                send("application", 107, number / FPS, 90_000, b"<tt:MetadataStream/>")


def hashed(algorithm, text):
    return hashlib.new(algorithm.lower().replace("-", "", 1).replace("-", "_"), text.encode()).hexdigest()

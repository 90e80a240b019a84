"""One receive-only WebRTC peer connection: ICE, DTLS and keyframe requests (PLI). It uses aiortc's private parts."""

import asyncio
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import structlog
from aiortc import (
    RTCBundlePolicy,
    RTCConfiguration,
    RTCIceServer,
    RTCPeerConnection,
    RTCRtpCodecParameters,
    RTCRtpReceiver,
    RTCRtpTransceiver,
    RTCSessionDescription,
)
from aiortc.exceptions import OperationError
from aiortc.jitterbuffer import JitterFrame
from aiortc.rtp import AnyRtcpPacket, RtcpSrPacket
from aiortc.sdp import MediaDescription, candidate_from_sdp

from framelore.config.errors import InputError
from framelore.ingest.sources.webrtc.errors import Unsupported
from framelore.ingest.sources.webrtc.jitter_buffer import MAX_FRAME_PACKETS, VideoJitterBuffer
from framelore.ingest.sources.webrtc.queue import WATCH_EVERY, MediaKind, PeerQueue
from framelore.ingest.sources.webrtc.sdp import cleaned, sent_tracks, usable_codecs, with_mux_only

log = structlog.get_logger()

PLI_INTERVAL = 1.0
"""Least seconds between requests for a keyframe. Less floods a link that is losing packets already."""
KEYFRAME_INTERVAL = 4.0
"""Seconds. A browser sends one only when asked, and a segment needs one. Less costs bandwidth and sharpness."""
IDLE_SECONDS = 30.0
"""A connection that sends nothing, or that nobody reads, for this long is closed."""
MAX_CANDIDATES = 100
"""ICE candidates of the other side that are tried, as RFC 8445 advises."""
UDP_BUFFER_BYTES = 4 << 20
"""A large keyframe comes in one burst, and what doesn't fit is lost. The system may grant less."""
LOOPBACK = "127.0.0.1"
FAILED = "the media connection failed. Check that UDP passes between the two machines."
NO_HANDSHAKE = "the sender was reached, but its DTLS handshake failed. Update it, or try another."
FFMPEG = re.compile(r"(?m)^o=FFmpeg ")
FFMPEG_NO_HANDSHAKE = (
    "FFmpeg was reached, but its DTLS handshake failed. FFmpeg 8 with GnuTLS makes itself a P-224 certificate, "
    "which WebRTC does not use. Publish with FFmpeg 9 or later."
)


class Peer:
    """Lives on the event loop. Its queue may be read from a thread."""

    def __init__(self, stream: str, stun: str | None, on_drop: Callable[[], None]) -> None:
        self.queue = PeerQueue(on_drop)
        self._stream = stream
        self._no_handshake = NO_HANDSHAKE
        self._warned = False
        # With None in place of a list, aiortc asks Google.
        servers = [RTCIceServer(stun)] if stun else []
        self._connection = RTCPeerConnection(RTCConfiguration(servers, bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))
        self._connection.on("connectionstatechange", self._note_state)
        self._request_keyframe: Callable[[int], Any] | None = None
        self._video: RTCRtpReceiver | None = None
        self._announced: list[int] = []
        self._ufrag: str | None = None
        self._ice: Any = None
        self._watching = asyncio.create_task(self._watch())

    async def answer(self, offer: str) -> str:
        """Raises InputError."""
        if FFMPEG.search(offer):
            self._no_handshake = FFMPEG_NO_HANDSHAKE
        await self._take(offer, "offer")
        return await self._describe()

    async def offer(self) -> str:
        for kind in ("video", "audio"):
            self._connection.addTransceiver(kind, "recvonly")
        return await self._describe()

    async def accept(self, answer: str) -> None:
        """Raises InputError."""
        await self._take(answer, "answer")

    async def trickle(self, fragment: str) -> None:
        """Trickle ICE: take more of the other side's candidates. Raises InputError."""
        lines = cleaned(fragment).splitlines()
        if not lines or not all(re.match(r"[a-z]=", line) for line in lines):
            raise InputError("it is not an SDP fragment")
        if any(line.startswith("a=ice-ufrag:") and line != f"a=ice-ufrag:{self._ufrag}" for line in lines):
            raise Unsupported("it restarts ICE, which is not supported. End the session and publish again")
        try:
            found = [candidate_from_sdp(line.partition(":")[2]) for line in lines if line.startswith("a=candidate:")]
        except ValueError:
            raise InputError("it has a candidate that is not valid") from None
        for candidate in found[: max(MAX_CANDIDATES - len(self._ice.getRemoteCandidates()), 0)]:
            await self._ice.addRemoteCandidate(candidate)

    def when_closed(self, act: Callable[[], object]) -> None:
        self._watching.add_done_callback(lambda _: act())

    async def close(self, fault: str | None = None) -> None:
        self.queue.close(fault)
        await asyncio.wait([self._watching])

    async def _take(self, text: str, role: str) -> None:
        text = cleaned(text)
        tracks = sent_tracks(text)
        if any(len(media.ice_candidates) > MAX_CANDIDATES for media in tracks):
            raise Unsupported(f"it has more than {MAX_CANDIDATES} candidates")
        self._ufrag = tracks[0].ice.usernameFragment if tracks[0].ice else None
        for media in tracks:
            codecs = usable_codecs(media)
            if media.kind == "video":
                self._announced = [source.ssrc for source in media.ssrc[:1]]
            if role == "offer":
                # H.264 is recorded as it comes. VP8 must be encoded again.
                codecs.sort(key=lambda codec: codec.name != "H264")
                _prefer(self._connection.addTransceiver(media.kind, "recvonly"), codecs[0])
            self.queue.offered[cast(MediaKind, media.kind)] = codecs[0].name.lower()
        # mediamtx answers for a track that its stream lacks: video with no name, and sound that never comes.
        if role == "answer":
            self.queue.doubtful = {"audio"} if any(_is_named_video(media) for media in tracks) else {"audio", "video"}
        for transceiver in self._connection.getTransceivers():
            self._bypass_decoder(transceiver)
            # A server that relays a stalled camera reports the same as a publisher whose screen is still.
            if transceiver.kind == "video" and role == "offer":
                self._watch_sender_reports(transceiver.receiver)
        try:
            await self._connection.setRemoteDescription(RTCSessionDescription(text, role))
        except (ValueError, OperationError) as error:
            raise InputError(str(error)) from None

    async def _describe(self) -> str:
        self._ice = self._connection.getTransceivers()[0].receiver.transport.transport
        ice = self._ice._connection
        gather = ice.get_component_candidates
        # aioice leaves loopback out, which is all that a machine with no network has.
        ice.get_component_candidates = lambda component, addresses: gather(
            component, list(dict.fromkeys([*addresses, LOOPBACK]))
        )
        await self._connection.setLocalDescription()
        for protocol in ice._protocols:
            port = protocol.transport.get_extra_info("socket")
            with suppress(OSError):
                port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES)
        return with_mux_only(self._connection.localDescription.sdp)

    def _bypass_decoder(self, transceiver: RTCRtpTransceiver) -> None:
        """Take the frames before aiortc decodes them, which it does between two unbounded queues."""
        receiver: Any = transceiver.receiver
        receiver._RTCRtpReceiver__decoder_queue = _DecoderBypass(cast(MediaKind, transceiver.kind), self.queue)
        if transceiver.kind == "video":
            self._video, self._request_keyframe = receiver, receiver._send_rtcp_pli
            receiver._RTCRtpReceiver__jitter_buffer = VideoJitterBuffer(self._warn_of_size)
            # aiortc calls this when it gives up on a packet.
            receiver._send_rtcp_pli = self._lose_picture

    def _watch_sender_reports(self, receiver: Any) -> None:
        """A still screen may send no frames. Its RTCP sender reports go on, and count the same bytes each time."""
        handle, sent = receiver._handle_rtcp_packet, None

        async def heed(packet: AnyRtcpPacket) -> None:
            nonlocal sent
            if isinstance(packet, RtcpSrPacket) and packet.ssrc in (self._announced or [packet.ssrc]):
                if packet.sender_info.octet_count == sent:
                    self.queue.stand_still()
                sent = packet.sender_info.octet_count
            await handle(packet)

        receiver._handle_rtcp_packet = heed

    async def _lose_picture(self, _source: int) -> None:
        self.queue.lose_picture()

    def _warn_of_size(self) -> None:
        if not self._warned:
            self._warned = True
            cause = f"it has over {MAX_FRAME_PACKETS} packets, which is the most. Lower the sender's bit rate or size."
            log.warning("a frame was dropped", stream=self._stream, cause=cause)

    def _note_state(self) -> None:
        state = self._connection.connectionState
        if self._connection.iceConnectionState == "failed":
            self.queue.close(FAILED)
        elif state in ("failed", "closed"):
            # Without a failure, the other side has closed DTLS in good order.
            self.queue.close(self._no_handshake if state == "failed" else None)

    async def _watch(self) -> None:
        queue, asked = self.queue, 0.0
        try:
            while not queue.closed:
                queue.run_clock.beat()
                now = time.monotonic()
                if queue.unwanted.is_set():
                    queue.close()
                elif max(queue.silence, queue.run_clock.now() - queue.last_read) > IDLE_SECONDS:
                    queue.close(FAILED)
                due = queue.awaits_key or now - queue.last_key > KEYFRAME_INTERVAL
                if self._video and self._request_keyframe and due and now - asked >= PLI_INTERVAL:
                    for source in self._video_sources(self._video):
                        await self._request_keyframe(source)
                        asked = now
                await asyncio.sleep(WATCH_EVERY)
        finally:
            await self._connection.close()

    def _video_sources(self, receiver: RTCRtpReceiver) -> list[int]:
        if self._connection.connectionState != "connected":
            return []
        return [source.source for source in receiver.getSynchronizationSources()] or self._announced


class _DecoderBypass:
    """Stands in for the queue of aiortc's decoding thread, which then only waits for its end."""

    def __init__(self, kind: MediaKind, queue: PeerQueue) -> None:
        self._kind: MediaKind = kind
        self._queue = queue
        self._ended = threading.Event()

    def put(self, task: tuple[RTCRtpCodecParameters, JitterFrame] | None) -> None:
        if task is None:
            self._ended.set()
        else:
            codec, frame = task
            self._queue.put(self._kind, codec.name.lower(), frame.data, frame.timestamp, codec.clockRate)

    def get(self) -> None:
        self._ended.wait()


def _is_named_video(media: MediaDescription) -> bool:
    return media.kind == "video" and bool(media.ssrc or media.msid)


def _prefer(transceiver: RTCRtpTransceiver, codec: RTCRtpCodecParameters) -> None:
    """Answer with this codec alone, and with its retransmissions."""
    known = RTCRtpReceiver.getCapabilities(transceiver.kind)
    assert known
    wanted: tuple[object, ...] = ((codec.mimeType, codec.parameters), ("video/rtx", {}))
    transceiver.setCodecPreferences([each for each in known.codecs if (each.mimeType, each.parameters) in wanted])

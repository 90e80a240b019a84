"""SDP offers and answers from the other side: what is accepted, and what is refused."""

import re

from aiortc.codecs import CODECS, is_rtx
from aiortc.rtcpeerconnection import find_common_codecs, get_bundle_mids, is_rejected
from aiortc.rtcrtpparameters import RTCRtpCodecParameters
from aiortc.sdp import MediaDescription, SessionDescription

from framelore.config.errors import InputError
from framelore.ingest.sources.webrtc.errors import Unsupported

MORE_H264_PROFILES = ("4d001f", "640c1f", "64001f")
"""Main, Constrained High and High. FFmpeg decodes them, but aiortc lists only Baseline."""
FIRST_FREE_PAYLOAD_TYPE = 110
SUPPORTED = {"video": "H.264 or VP8", "audio": "Opus, G.722 or G.711"}
DIRECTION = re.compile(r"(?m)^a=(sendrecv|sendonly|recvonly|inactive)\r$")
TRANSPORT = re.compile(r"(?m)^a=(ice-ufrag|ice-pwd|fingerprint|setup|rtcp-mux)(?::.*)?\r\n")


def _list_more_profiles() -> None:
    baseline = next(codec for codec in CODECS["video"] if codec.name == "H264")
    for payload_type, profile in enumerate(MORE_H264_PROFILES, FIRST_FREE_PAYLOAD_TYPE):
        parameters = baseline.parameters | {"profile-level-id": profile}
        CODECS["video"].append(
            RTCRtpCodecParameters(
                baseline.mimeType, baseline.clockRate, None, payload_type, baseline.rtcpFeedback, parameters
            )
        )


_list_more_profiles()


def cleaned(text: str) -> str:
    """As aiortc needs it: it fails on a section that leaves its direction or its transport unsaid."""
    text = "".join(f"{line}\r\n" for line in text.splitlines() if line and not _is_unwanted(line))
    head, *sections = re.split(r"(?m)^(?=m=)", text)
    sections = [part if DIRECTION.search(part) else f"{part}a=sendrecv\r\n" for part in sections]
    return head + "".join(_with_transport(part, head, sections) for part in sections)


def _is_unwanted(line: str) -> bool:
    if not line.startswith("a=candidate:") or len(fields := line.split()) < 6:
        return line.startswith("a=end-of-candidates")
    host, port = fields[4:6]
    # A browser hides its address behind an mDNS name. Its own checks reveal it, also where multicast doesn't reach.
    # aioice takes any number for a port, and asyncio closes the whole socket over one that is none.
    return host.endswith(".local") or not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536)


def _with_transport(section: str, head: str, sections: list[str]) -> str:
    """In a bundle only the first section need describe the transport (RFC 9143). aiortc wants it of each."""
    bundle = re.search(r"(?m)^a=group:BUNDLE (\S+)", head)
    tagged = next((part for part in sections if bundle and f"\na=mid:{bundle[1]}\r" in part), "")
    own = {line[1] for line in TRANSPORT.finditer(section)}
    return section + "".join(line[0] for line in TRANSPORT.finditer(tagged) if line[1] not in own)


def with_mux_only(text: str) -> str:
    """WHIP wants this said of each section, and aiortc does not say it."""
    return text.replace("a=rtcp-mux\r\n", "a=rtcp-mux\r\na=rtcp-mux-only\r\n")


def sent_tracks(text: str) -> list[MediaDescription]:
    """The sections whose media the other side sends. Raises InputError."""
    try:
        description = SessionDescription.parse(text)
    except ValueError:
        # Its text quotes the line, which may hold the session's password.
        raise InputError("it is not valid SDP") from None
    sections = [media for media in description.media if not is_rejected(media)]
    if not text.startswith("v=0") or not description.media:
        raise InputError("it is not SDP, or has no m= section")
    for media in sections:
        if media.kind not in SUPPORTED:
            raise Unsupported("it has a section that is neither audio nor video, such as a data channel")
        ice, dtls = media.ice, media.dtls
        if not (ice and ice.usernameFragment and ice.password and dtls and dtls.fingerprints):
            raise InputError("it lacks a=ice-ufrag, a=ice-pwd, a=fingerprint or a=setup")
        if not (media.rtcp_mux and media.rtp.muxId):
            raise InputError("it lacks a=rtcp-mux or a=mid")
    if len({media.rtp.muxId for media in description.media}) < len(description.media):
        raise InputError("two of its sections have one a=mid")
    if set(get_bundle_mids(description)) - {media.rtp.muxId for media in description.media}:
        raise InputError("its BUNDLE group names a section that it lacks")
    if len({media.kind for media in sections}) < len(sections):
        raise Unsupported("it has more than one video or audio track. Send one of each at most")
    if len(sections) > 1 and {media.rtp.muxId for media in sections} - set(get_bundle_mids(description)):
        raise Unsupported("its tracks are not in one BUNDLE group")
    sent = [media for media in sections if media.direction in ("sendonly", "sendrecv")]
    if not sent:
        raise Unsupported("it sends neither video nor audio")
    for media in sent:
        if not usable_codecs(media):
            raise Unsupported(f"its {media.kind} is in no codec that can be read. Send {SUPPORTED[media.kind]}")
    return sent


def usable_codecs(media: MediaDescription) -> list[RTCRtpCodecParameters]:
    try:
        return [codec for codec in find_common_codecs(CODECS[media.kind], media.rtp.codecs) if not is_rtx(codec)]
    except TypeError:
        raise InputError("a parameter in a=fmtp has no value") from None

"""Session descriptions from the other side: what is taken, and what is refused."""

import re

from aiortc.codecs import CODECS, is_rtx
from aiortc.rtcpeerconnection import find_common_codecs, get_bundle_mids, is_rejected
from aiortc.rtcrtpparameters import RTCRtpCodecParameters
from aiortc.sdp import MediaDescription, SessionDescription

from framelore.config.errors import InputError
from framelore.ingest.webrtc import Unsupported

MORE_H264_PROFILES = ("4d001f", "640c1f", "64001f")
"""Main, Constrained High and High. FFmpeg decodes them, but aiortc lists only Baseline."""
FIRST_FREE_PAYLOAD_TYPE = 110
SUPPORTED = {"video": "H.264 or VP8", "audio": "Opus, G.722 or G.711"}
UNWANTED_LINE = re.compile(r"a=end-of-candidates|a=candidate:(\S+ ){4}\S+\.local ")
"""A browser hides its address behind an mDNS name. Its own checks reveal it, also where multicast doesn't reach."""
DIRECTION = re.compile(r"(?m)^a=(sendrecv|sendonly|recvonly|inactive)\r$")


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
    """As aiortc needs it: it fails on a section that leaves its direction unsaid."""
    text = "".join(f"{line}\r\n" for line in text.splitlines() if line and not UNWANTED_LINE.match(line))
    head, *sections = re.split(r"(?m)^(?=m=)", text)
    return head + "".join(part if DIRECTION.search(part) else f"{part}a=sendrecv\r\n" for part in sections)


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

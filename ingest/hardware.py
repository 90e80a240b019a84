"""A decoder on a graphics chip."""

import av
import structlog
from av.codec.hwaccel import HWAccel, hwdevices_available

log = structlog.get_logger()

QSV_NAMES = {"mpeg2video": "mpeg2"}
"""Where Quick Sync's decoder is not named after its codec."""


def hardware_decoder(software: av.VideoCodecContext, device: str) -> av.VideoCodecContext | None:
    """A twin of that decoder on the device. Where there can be none, the log says why."""
    codec = software.codec.canonical_name
    if device not in hwdevices_available():
        log_fall_back(device, "this build of PyAV lacks it")
        return None
    try:
        # CUDA and VA-API work inside FFmpeg's own decoders. Quick Sync has separate ones.
        name = f"{QSV_NAMES.get(codec, codec)}_qsv" if device == "qsv" else codec
        twin = av.CodecContext.create(name, "r", HWAccel(device, allow_software_fallback=False))
    except av.FFmpegError as error:
        log_fall_back(device, f"the device can't be opened ({error.strerror})")
        return None
    except av.codec.codec.UnknownCodecError:
        twin = None
    # PyAV gives a software decoder, in silence, for a codec that the device does not know.
    if not isinstance(twin, av.VideoCodecContext) or not twin.is_hwaccel:
        log_fall_back(device, f"it does not decode {codec}")
        return None
    twin.extradata, twin.width, twin.height = software.extradata, software.width, software.height
    return twin


def log_fall_back(device: str, cause: str) -> None:
    log.warning("the picture is decoded on the CPU", hardware_decoding=device, cause=cause)

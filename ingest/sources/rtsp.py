"""A camera on RTSP or RTSPS."""

import ssl
from pathlib import Path

from av.container import InputContainer
from cryptography import x509

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.credentials import encode_login
from framelore.ingest.sources.ffmpeg import BrokenAtOnce, FFmpegSource, Unauthorized
from framelore.ingest.sources.http_client import trust
from framelore.ingest.sources.rtsp_auth import ask_challenges, unanswerable

PROTOCOLS = "rtp,udp,tcp,tls"
"""All that FFmpeg may open on a camera's word."""
UDP_BUFFER_BYTES = 4 << 20
"""A large keyframe comes in one burst, and what doesn't fit is lost. The system may grant less."""


class RtspSource(FFmpegSource):
    is_camera = True

    def __init__(self, url: str, settings: StreamSettings) -> None:
        """Raises InputError."""
        options = {"rtsp_transport": settings.transport, "protocol_whitelist": PROTOCOLS}
        self._names: list[str | None] = []
        """What the certificate may name. None is the host in the URL."""
        if url.startswith("rtsps://"):
            # FFmpeg encrypts only what goes through the connection itself.
            options |= {"rtsp_transport": "tcp", "tls_verify": "0"}
            if settings.ca_file:
                options |= {"tls_verify": "1", "ca_file": str(settings.ca_file)}
                self._names = [None, *_own_names(settings.ca_file)]
        elif settings.transport == "udp":
            options["buffer_size"] = str(UDP_BUFFER_BYTES)
        super().__init__(encode_login(url), options, settings)

    def _open(self) -> InputContainer:
        try:
            return self._open_by_any_name()
        except Unauthorized:
            if cause := unanswerable(ask_challenges(self._url, self._tls(), self._options.get("verifyhost"))):
                raise Outage(cause) from None
            raise

    def _tls(self) -> ssl.SSLContext | None:
        """As strict as FFmpeg was told to be, since a path may hold a secret too."""
        if not self._url.startswith("rtsps://"):
            return None
        context = trust(self._settings.ca_file)
        if not self._settings.ca_file:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def _open_by_any_name(self) -> InputContainer:
        if not self._names:
            return super()._open()
        for name in self._names:
            self._options.pop("verifyhost", None)
            self._options |= {"verifyhost": name} if name else {}
            try:
                return super()._open()
            except BrokenAtOnce:
                continue
        raise Outage("the camera's certificate was not accepted. Check ca_file, the certificate's dates, and the port.")


def _own_names(ca_file: Path) -> list[str]:
    """A camera's own certificate seldom names the address that it has at home, and needn't: it is itself the proof."""
    try:
        certificates = x509.load_pem_x509_certificates(ca_file.read_bytes())
    except OSError as error:
        raise InputError(f"ca_file {ca_file}: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"ca_file {ca_file}: it holds no certificate in PEM format.") from None
    if len(certificates) > 1:
        return []
    [certificate] = certificates
    alternatives = [one.value for one in certificate.extensions if isinstance(one.value, x509.SubjectAlternativeName)]
    names = [name for one in alternatives for name in one.get_values_for_type(x509.DNSName)]
    names += [str(address) for one in alternatives for address in one.get_values_for_type(x509.IPAddress)]
    names += [str(name.value) for name in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    return names[:1]

"""Posts alerts to one URL. Its URL and headers are secrets, and so is whatever its server sends back."""

import asyncio
import ssl
from urllib.parse import quote

import httpx
import structlog

from framelore.config.alerts import WebhookSettings
from framelore.config.errors import InputError
from framelore.daemon.alerts.outbox import Outbox, webhook_target
from framelore.daemon.core.events import Alert
from framelore.daemon.core.metrics import Metrics

log = structlog.get_logger()

TIMEOUT_SECONDS = 10
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 15
LONGEST_ASKED_WAIT_SECONDS = 600
# These reject the one alert, whose retries would block the queue. Any other failure may be transient.
REJECTIONS = (400, 409, 413, 422)


class _Unavailable(Exception):
    def __init__(self, cause: str, asked_wait: float = 0) -> None:
        super().__init__(cause)
        self.asked_wait = asked_wait


class Webhook:
    def __init__(self, name: str, settings: WebhookSettings, outbox: Outbox, metrics: Metrics) -> None:
        """It blocks, to read certificates."""
        self._name = name
        self._settings = settings
        self._outbox = outbox
        self._metrics = metrics
        headers = {key.lower(): value.get_secret_value() for key, value in settings.headers.items()}
        try:
            self._http = httpx.AsyncClient(headers={"user-agent": "framelore"} | headers, timeout=None)
        except OSError:
            raise InputError("SSL_CERT_FILE: it names no file of certificates in PEM form.") from None

    async def run(self) -> None:
        async with self._http:
            await self._outbox.deliver(webhook_target(self._name), self._send)

    async def _send(self, alert: Alert, _: bytes | None) -> None:
        wait, last_cause = FIRST_RETRY_SECONDS, ""
        while True:
            try:
                await self._post(alert)
                break
            except _Unavailable as failure:
                if str(failure) != last_cause:
                    log.error("webhook away; its alerts wait", webhook=self._name, cause=str(failure))
                last_cause = str(failure)
                await asyncio.sleep(max(wait, min(failure.asked_wait, LONGEST_ASKED_WAIT_SECONDS)))
                wait = min(wait * 2, LONGEST_RETRY_SECONDS)
        if last_cause:
            log.info("webhook back", webhook=self._name)

    async def _post(self, alert: Alert) -> None:
        url = self._settings.url.get_secret_value()
        headers = {"content-type": "application/json", "idempotency-key": quote(f"{alert.id}.{alert.key}")}
        try:
            # The reply's body is never read, so it can be neither large nor slow.
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._http.stream("POST", url, content=alert.model_dump_json(), headers=headers) as response,
            ):
                status, asked_wait = response.status_code, response.headers.get("retry-after", "")
        except TimeoutError:
            raise _Unavailable(f"no answer in {TIMEOUT_SECONDS} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _Unavailable(_describe(error)) from None
        if status in REJECTIONS:
            log.error("a webhook rejected an alert", webhook=self._name, watch=alert.watch, status=status)
            self._metrics.dropped.labels("", "alerts").inc()
        elif not response.is_success:
            advice = "; redirects are not followed" if response.is_redirect else ""
            raise _Unavailable(f"it answered {status}{advice}", float(asked_wait) if asked_wait.isdecimal() else 0)


def _describe(error: Exception) -> str:
    """In our own words, since the library's may quote the URL."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate is not trusted; name its authority in SSL_CERT_FILE"
        cause = cause.__cause__ or cause.__context__
    return "can't connect" if isinstance(error, httpx.ConnectError) else f"the exchange failed ({type(error).__name__})"

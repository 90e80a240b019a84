"""An HLS playlist's variables (EXT-X-DEFINE). Their values are often tokens, so an error gives only a name."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

import httpx

from framelore.ingest.sources.base import Outage

MAX_GROWTH = 64 << 20
"""Characters that variables may add to a playlist: a token of 1,500 for each segment of a day."""
MAX_LINE = 65_536
"""Characters in a line that holds variables. No address is longer."""
NAME = r"[A-Za-z0-9_-]+"
REFERENCE = re.compile(rf"\{{\$({NAME})\}}")
SUBSTITUTED = re.compile(r'="[^"]*"|=(?:0[xX]|\{\$)[^,]*')
"""In a tag: quoted strings, and hexadecimal sequences."""
ATTRIBUTE = re.compile(r'[:,]\s*([A-Z]+)="([^"]*)"')
UNQUOTABLE = re.compile(r'["\x00-\x1f\x85\u2028\u2029]')
SOURCES = ("NAME", "IMPORT", "QUERYPARAM")


class Variables:
    """Those of one playlist, as it was loaded once."""

    def __init__(self, url: httpx.URL, inherited: Mapping[str, str]) -> None:
        """`url` is its address after any redirect, and `inherited` is what its multivariant playlist defined."""
        self.values: dict[str, str] = {}
        pairs = (pair.partition("=") for pair in url.query.decode().split("&"))
        self._query = {unquote(name): unquote(value) for name, mark, value in pairs if mark}
        self._inherited = inherited
        self._grown = self._line_ends_at = 0

    def substitute(self, text: str) -> str:
        """Raises Outage."""
        if "{$" not in text and "#EXT-X-DEFINE" not in text:
            return text
        return "\n".join(self._line(line.strip()) for line in text.splitlines())

    def _line(self, line: str) -> str:
        if "{$" in line and len(line) > MAX_LINE:
            raise _too_long()
        self._line_ends_at = self._grown + MAX_LINE - len(line)
        if not line.startswith("#"):
            return self._expand(line)
        if line.startswith("#EXT-X-"):
            line = SUBSTITUTED.sub(lambda value: self._expand(value[0]), line)
        if line.startswith("#EXT-X-DEFINE"):
            self._define(dict(ATTRIBUTE.findall(line)))
        return line

    def _expand(self, text: str) -> str:
        return REFERENCE.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        if (value := self.values.get(reference[1])) is None:
            raise _fault(reference[1], "is used, but not defined. Check the encoder.")
        self._grown += len(value)
        if self._grown > min(self._line_ends_at, MAX_GROWTH):
            raise _too_long()
        return value

    def _define(self, attributes: Mapping[str, str]) -> None:
        sources = [source for source in SOURCES if source in attributes]
        if len(sources) != 1 or not re.fullmatch(NAME, name := attributes[sources[0]]):
            raise Outage("the HLS playlist has an EXT-X-DEFINE that is not valid. Check the encoder.")
        if name in self.values:
            raise _fault(name, "is defined twice. Check the encoder.")
        if sources == ["NAME"]:
            if (value := attributes.get("VALUE")) is None:
                raise _fault(name, "has no VALUE. Check the encoder.")
        elif sources == ["IMPORT"]:
            if (value := self._inherited.get(name)) is None:
                raise _fault(name, "is imported, but no playlist gave it. Give the multivariant playlist's URL.")
        elif (value := self._query.get(name)) is None:
            raise _fault(name, "comes from its URL's query, which lacks it. Give the whole URL.")
        elif UNQUOTABLE.search(value):
            raise _fault(name, "has a quotation mark or a control character in it. Check the URL.")
        self.values[name] = value


def _fault(name: str, trouble: str) -> Outage:
    return Outage(f'the HLS playlist\'s variable "{name[:40]}" {trouble}')


def _too_long() -> Outage:
    return Outage(
        f"the HLS playlist's variables make a line of over {MAX_LINE:,} characters, "
        f"or add over {MAX_GROWTH >> 20} MiB, which is the most."
    )

import itertools
import threading

import httpx
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.hls import variables
from framelore.ingest.sources.hls.playlist import list_segments, parse
from framelore.ingest.sources.hls.variables import Variables
from framelore.ingest.sources.registry import find_source
from tests.ingest.films import H264, film
from tests.servers.broadcasts import Site, cut, redirect

URL = httpx.URL("http://127.0.0.1/live/a.m3u8?token=s3cret%2F+1&bare&odd=s3cret%0A%23EXT-X-ENDLIST&empty=")


def listed(*lines, end="\n"):
    text = end.join(["#EXTM3U", *lines])
    return list_segments(parse(text.encode(), Variables(URL, {"given": "s3cret"})), URL).segments


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_addresses_quoted_strings_and_hexadecimals_are_substituted_once(end):
    [segment] = listed(
        '#EXT-X-DEFINE:VALUE="a,b",NAME="dir"',
        '#EXT-X-DEFINE:NAME="Dir",VALUE="{$dir}/c"',
        '#EXT-X-DEFINE:NAME="none",VALUE=""',
        '#EXT-X-DEFINE:NAME="iv",VALUE="1F"',
        '#EXT-X-DEFINE:NAME="open",VALUE="{$"',
        '#EXT-X-DEFINE:IMPORT="given"',
        '#EXT-X-DEFINE:QUERYPARAM="token"',
        '#EXT-X-DEFINE:QUERYPARAM="empty"',
        '#EXT-X-KEY:METHOD=AES-128,URI="key?t={$token}",IV=0x{$iv}',
        '#EXT-X-MAP:URI="{$given}.mp4"',
        "# A comment may say {$anything}",
        "#EXTINF:1,So may a {$title}",
        "{$Dir}/0{$none}{$empty}.mp4?q={$open}dir}",
        end=end,
    )
    assert (segment.media.url.path, segment.media.url.params["q"]) == ("/live/a,b/c/0.mp4", "{$dir}")
    assert (segment.media.key.query, segment.media.iv) == (b"t=s3cret/+1", (31).to_bytes(16))
    assert segment.header.url.path == "/live/s3cret.mp4"


DOUBLING = [f'#EXT-X-DEFINE:NAME="v{n + 1}",VALUE="{{$v{n}}}{{$v{n}}}"' for n in range(60)]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["#EXTINF:1,", "{$late}.ts?s3cret", '#EXT-X-DEFINE:NAME="late",VALUE="a"'], '"late" is used, but not defined'),
        (["#EXTINF:1,", "{$given}.ts"], '"given" is used, but not defined'),
        (['#EXT-X-DEFINE:IMPORT="given"', '#EXT-X-DEFINE:NAME="given",VALUE="s3cret"'], "defined twice"),
        (['#EXT-X-DEFINE:IMPORT="token"'], "multivariant playlist's URL"),
        (['#EXT-X-DEFINE:QUERYPARAM="given"'], "query, which lacks it"),
        (['#EXT-X-DEFINE:QUERYPARAM="bare"'], "query, which lacks it"),
        (['#EXT-X-DEFINE:QUERYPARAM="odd"'], "control character"),
        (['#EXT-X-DEFINE:NAME="a"'], "no VALUE"),
        (['#EXT-X-DEFINE:NAME="a b",VALUE="s3cret"'], "not valid"),
        (['#EXT-X-DEFINE:NAME="a",VALUE="s3cret",IMPORT="given"'], "not valid"),
        (['#EXT-X-DEFINE:NAME="a",VALUE="file:///s3cret"', "#EXTINF:1,", "{$a}"], "not an http"),
        (['#EXT-X-DEFINE:NAME="v0",VALUE="s3cret"', *DOUBLING], "which is the most"),
        ([f'#EXT-X-DEFINE:NAME="a",VALUE="{"s3cret" * 1000}"', *["#EXTINF:1,", "{$a}"] * 200], "which is the most"),
    ],
)
def test_a_fault_is_named_and_no_value_with_it(lines, cause, monkeypatch):
    monkeypatch.setattr(variables, "MAX_GROWTH", 1 << 20)
    with pytest.raises(Outage, match=cause) as raised:
        listed(*lines)
    assert "s3cret" not in str(raised.value)


def test_a_token_is_passed_from_a_redirect_down_to_the_segments_of_each_reload(tmp_path):
    cut(film(tmp_path / "a.mp4", 3, *H264, "-g", 10), tmp_path / "ts")
    asked, loads = [], itertools.count()

    def segment(request):
        asked.append(request.path)
        return 200, {}, (tmp_path / "ts" / request.path[1:].partition("?")[0]).read_bytes()

    def media(_):
        entries = [f"#EXTINF:1,\nall{number}.ts?t={{$token}}" for number in range(min(next(loads), 2) + 1)]
        return 200, {}, "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:1", '#EXT-X-DEFINE:IMPORT="token"', *entries])

    master = '#EXTM3U\n#EXT-X-DEFINE:QUERYPARAM="token"\n#EXT-X-DEFINE:NAME="to",VALUE="media"\n'
    with Site(tmp_path) as site:
        site.routes |= {"media.m3u8": media, **{f"all{number}.ts": segment for number in range(3)}}
        target = site.url("master.m3u8?token=new", master + "#EXT-X-STREAM-INF:BANDWIDTH=1\n{$to}.m3u8")
        source = find_source("tv", StreamSettings(url=site.url("start?token=old", redirect(target))))
        with source.connect(threading.Event()) as connection:
            next(packet for packet in connection.arrivals if len(asked) > 1)
    assert asked[:2] == ["/all0.ts?t=new", "/all1.ts?t=new"]

"""Admission control: a hundred questions at once, and the most awkward words within a daemon's limits.

    python -m bench.overload.questions

It uploads the sample, and takes about three minutes.
"""

import asyncio
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from bench.support.rig import daemon_in, report
from tests.daemon.running import SAMPLE

RUSH = 100
MAX_STALL_SECONDS = 1
MEASURED = ("How many people were there?", "Was there a car?", "When did the first person come?")
LOOKED_AT = ("What is the person doing?", "Is anyone carrying a ladder?", "What is on the wall?")
RUSHES = {"measured": MEASURED, "looked at": LOOKED_AT, "mixed": MEASURED + LOOKED_AT}
REPEATED = ("red cars or ", "red ", "at 1pm and ", "in the ", ", ", "(", "9", "xqzvw ", "please ", "the first or ")


async def ask(http, question):
    began = time.monotonic()
    reply = await http.post("/api/ask", json={"question": question, "explain": True})
    is_late = any(step["text"] == "The deadline passed." for step in reply.json()["steps"] or ())
    outcome = "refused" if reply.status_code == 429 else "late" if is_late else reply.json()["status"]
    return outcome, time.monotonic() - began


async def rush(http, name):
    outcomes = await asyncio.gather(*(ask(http, question) for question in islice(cycle(RUSHES[name]), RUSH)))
    counts, slowest = Counter(outcome for outcome, _ in outcomes), max(seconds for _, seconds in outcomes)
    print(f"{RUSH} {name}: {dict(counts)}, the last after {slowest:.1f} s", flush=True)
    if counts["late"] or counts["error"] or counts["refused"] == RUSH:
        yield f"of {RUSH} {name}, {dict(counts)}"


async def stall(http, words):
    """The longest wait for /healthz while those words are read, as each kind of text."""
    text = f"how many {words * 4000}"[:3999]
    requests = asyncio.gather(
        http.post("/api/ask", json={"question": text}),
        http.post("/api/ask", json={"question": "Who came first?", "options": [text[:100]] * 26}),
        http.post("/api/watches/test", json={"when": f"a person {words * 1000}"[:1000]}),
        http.get("/api/search", params={"q": text}),
        http.get("/api/search", params={"q": text[:1000], "exact": True}),
    )
    longest = 0
    while not requests.done():
        began = time.monotonic()
        await http.get("/healthz")
        longest = max(longest, time.monotonic() - began)
        await asyncio.sleep(0.02)
    assert not any(reply.is_server_error for reply in await requests)
    return longest


async def measure(url):
    # The daemon may close an idle connection just as it is used again.
    limits = httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncClient(base_url=url, timeout=300, limits=limits, trust_env=False) as http:
        for question in RUSHES["mixed"]:
            print(f"alone, {question}", "{} in {:.1f} s".format(*await ask(http, question)), flush=True)
        misses = [miss for name in RUSHES async for miss in rush(http, name)]
        for words in REPEATED:
            print(
                f"{words!r} repeated: /healthz took at most {(longest := await stall(http, words)):.2f} s", flush=True
            )
            misses += [f"{words!r} stalls the daemon"] * (longest > MAX_STALL_SECONDS)
    return misses


def main():
    with TemporaryDirectory() as folder, daemon_in(Path(folder)) as daemon:
        daemon.warm_up()
        daemon.http.put("/api/uploads/sample", content=SAMPLE.read_bytes()).raise_for_status()
        daemon.wait_until(lambda: daemon.rows("/api/uploads")[0]["state"] == "done")
        misses = asyncio.run(measure(daemon.http.base_url))
        daemon.stop()
    report(misses)


if __name__ == "__main__":
    main()

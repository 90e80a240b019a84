"""Replays real speech, forgets its middle third, and searches the folder's raw bytes for what was said there.

python -m bench.forgetting [FILE] [--short]
"""

import argparse
import json
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.daemon.running import framelore
from tests.needs import FOOTAGE

LONG, SHORT = FOOTAGE / "audio/lewin_physics_lecture.webm", FOOTAGE / "speech_video/nasa_webb_cleanroom.mp4"
PHRASE_WORDS = 3
RARE_LETTERS = 8
"""A word this long is sought alone too. A shorter one turns up in any bytes."""


def run(data: Path, *arguments: object) -> list[dict]:
    done = framelore(*arguments, "--data", data, "--json")
    if done.returncode:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def phrases(words: list[str]) -> set[str]:
    words = [word.strip().lower() for word in words]
    runs = {" ".join(words[first : first + PHRASE_WORDS]) for first in range(len(words) - PHRASE_WORDS + 1)}
    return runs | {word for text in words for word in re.findall(rf"\w{{{RARE_LETTERS},}}", text)}


def in_bytes(data: Path, sought: set[str]) -> set[str]:
    contents = [path.read_bytes().lower() for path in data.rglob("*") if path.is_file()]
    return {phrase for phrase in sought if any(phrase.encode() in content for content in contents)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--short", action="store_true", help="a 13 s recording")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        run(data, "replay", args.file or (SHORT if args.short else LONG), "--name", "talk")
        records = run(data, "export")
        words = [word for record in records if record["kind"] == "utterance" for word in record["words"]]
        first, last = min(word["start"] for word in words), max(word["end"] for word in words)
        since, until = first + (last - first) / 3, last - (last - first) / 3
        inside = phrases([word["text"] for word in words if since <= word["start"] and word["end"] <= until])
        outside = [word["text"] for word in words if word["end"] <= since or until <= word["start"]]
        # What is also said or shown at another time, or is the name of a field, may well stay.
        others = [one["text"] for one in records if one["kind"] in ("caption", "screentext")]
        elsewhere = " ".join([*map(str.strip, outside), *others, *{key for one in records for key in one}]).lower()
        secret = {phrase for phrase in inside if phrase not in elsewhere}
        before, kept = in_bytes(data, secret), in_bytes(data, phrases(outside))

        times = [datetime.fromtimestamp(edge, UTC).isoformat() for edge in (since, until)]
        began = time.monotonic()
        (report,) = run(data, "forget", "--stream", "talk", "--since", times[0], "--until", times[1], "--yes")
        print(f"forgot {report['seconds']:.1f} s in {time.monotonic() - began:.1f} s: {report['records']}")
        after, still = in_bytes(data, secret), in_bytes(data, kept)
        print(f"phrases of that time in the bytes: {len(before)} of {len(secret)} before, {len(after)} after")
        print(f"phrases of other times: {len(kept)} before, {len(still)} after")
        run(data, "forget", "--stream", "talk", "--yes")
        rest = in_bytes(data, kept)
        print(f"after forgetting the stream: {len(rest)}")
    for phrase in sorted(after | rest):
        print(f"still there: {phrase}")
    return int(bool(after or rest) or not before or not still)


if __name__ == "__main__":
    sys.exit(main())

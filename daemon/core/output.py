"""Results as a person, or a spreadsheet, reads them."""

import csv
import io
import json
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

Row = dict[str, Any]

CSV_COLUMNS = ("stream", "time", "offset", "duration", "kind", "text", "frame", "clip")
EVIDENCE_SHOWN = 3
INTERVALS_SHOWN = 10
# Controls, line separators, and bidirectional overrides. The marks and joiners that some scripts need are not here.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Printer:
    def __init__(self, zone: ZoneInfo, live: Iterable[str] = ()) -> None:
        self._zone = zone
        self._live = set(live)

    def answer(self, answer: Row, with_question: bool = False) -> str:
        lines = [f"Q: {answer['question']}", f"A: {answer['answer']}"] if with_question else [answer["answer"]]
        lines += ["   " + ", ".join(f"{key}: {value}" for key, value in row.items()) for row in answer["rows"] or []]
        lines += ["   " + self.item(item) for item in answer["evidence"][:EVIDENCE_SHOWN]]
        for gap in answer["gaps"]:
            interval = f"{self._clock(gap['start'])} to {self._clock(gap['end'])}"
            lines.append(f"   no {gap['sense']} on {gap['stream']}, {interval}: {gap['reason']}")
        lines += [f"   degraded: {reason}" for reason in answer["degraded"] or []]
        if answer["plan"]:
            lines.append(f"   plan: {json.dumps(answer['plan'], ensure_ascii=False)}")
        for step in answer["steps"] or []:
            lines += [f"   {step['method']}: {step['text']}", *(f"      {frame}" for frame in step["frames"])]
        lines.append(f"   ({answer['status']} by {answer['method']} in {answer['seconds']:.2f} s)")
        return "\n".join(map(sanitize, lines))

    def item(self, item: Row) -> str:
        when = self._clock(item["time"]) if item["stream"] in self._live else _offset(item["offset"])
        title = f"{lead}: " if (lead := item.get("title") or item.get("speaker")) else ""
        # A camera's log says all that its title does.
        title = "" if item["kind"] == "incident" or item["text"].startswith(f"{item.get('title')} ") else title
        length = f" +{item['duration']:.0f} s" if item["duration"] >= 0.5 else ""
        note = "  (scenery)" if item.get("scenery") else ""
        note += f"  (there: {', '.join(item['names'])})" if item.get("names") else ""
        note += f"  Unusual: {item['reason']}" if item.get("unusual") else ""
        return sanitize(f"{item['stream']} {when}{length}  {item['kind']}  {title}{item['text']}{note}".rstrip())

    def crossings(self, row: Row) -> str:
        way = " ".join(filter(None, (row[key] for key in ("stream", "line", "zone", "direction", "to"))))
        if row["count"] is None:
            return f"{way}  not watched"
        labels = ", ".join(f"{count} {label}" for label, count in row["labels"].items())
        doubts = [f"{timedelta(seconds=round(row['missed']))} not watched"] * (row["missed"] >= 1)
        doubts += [f"the camera moved for {timedelta(seconds=round(row['moving']))}"] * (row["moving"] >= 1)
        doubts += ["long paths may have lost some"] * bool(row["thinned"])
        doubts += [f"{row['unseen']} more may have crossed untracked"] * bool(row["unseen"])
        return sanitize("  ".join(filter(None, [way, str(row["count"]), labels and f"({labels})", "; ".join(doubts)])))

    def entity(self, entity: Row) -> str:
        taught = f' "{entity["taught_name"]}"' if entity["taught_name"] else ""
        lines = [f"{entity['name']}{taught}  {entity['label']}  on {entity['stream']}"]
        first = datetime.fromisoformat(entity["time"])
        for seen in entity["sightings"]:
            offset = entity["offset"] + (datetime.fromisoformat(seen["time"]) - first).total_seconds()
            about = {"stream": entity["stream"], "offset": offset, "kind": seen.get("colour", ""), "text": seen["id"]}
            lines.append("   " + self.item(seen | about))
        return "\n".join(map(sanitize, lines))

    def stream(self, stream: Row) -> str:
        held = f"{self._clock(stream['start'])} to {self._clock(stream['end'])}" if stream["start"] else "nothing yet"
        lagging = f"lagging; giving way: {', '.join(stream['shedding'])}" if stream["shedding"] else ""
        title = f" ({stream['title']})" if stream["title"] != stream["name"] else ""
        lines = [f"{stream['name']}{title}  {stream['state']}  {held}  {stream['error'] or lagging}".rstrip()]
        if seconds := stream["backfill_seconds"]:
            lines.append(f"  {max(round(seconds), 1)} s that were shed are yet to be backfilled")
        lines += [f"  old {one['kind']} will be deleted at {self._clock(one['at'])}" for one in stream["deletions"]]
        if stream["deletions"]:
            lines.append(f"  `framelore streams keep {stream['name']}` stops that")
        if stream["kept"]:
            lines.append("  kept: nothing is deleted for its age")
        return "\n".join(map(sanitize, lines))

    def watch(self, watch: Row) -> str:
        state = f"active on {', '.join(watch['active'])}" if watch["active"] else "on" if watch["enabled"] else "off"
        state = "quiet in this mode" if state == "on" and not watch.get("armed", True) else state
        return sanitize(f"{watch['name']}  {state}  {watch['understood'] or 'not kept: ' + (watch['error'] or '')}")

    def mode(self, row: Row) -> str:
        now = f"{row['mode']}  since {self._clock(row['since'])}" if row["mode"] else "No mode is set."
        names = (one["name"] + f" (like {one['like']})" * bool(one["like"]) for one in row["modes"])
        return f"{sanitize(now)}\n   modes: {sanitize(', '.join(names))}"

    def past_mode(self, row: Row) -> str:
        return sanitize(f"{self._clock(row['since'])}  {row['mode'] or 'not known'}")

    def trial(self, tried: Row) -> str:
        times = {0: "never have fired.", 1: "have fired once:"}.get(
            tried["total"], f"have fired {tried['total']} times:"
        )
        return f"{sanitize(tried['understood'])}\nIt would {times}"

    def alert(self, alert: Row) -> str:
        """At the moment that it fired, which may be later than what it shows."""
        offset = 0.0
        for shown in alert["evidence"][:1]:
            later = datetime.fromisoformat(alert["time"]) - datetime.fromisoformat(shown["time"])
            offset = shown["offset"] + later.total_seconds()
        told = {"kind": alert["watch"], "text": alert["description"]}
        return "   " + self.item(alert | {"offset": offset, "duration": 0, **told})

    def taught(self, zone: Row) -> str:
        examples = ", ".join(f"{len(shown)} of {state}" for state, shown in zone["states"].items())
        note = zone["problem"] or ("The past is still being filled in." if zone["filling"] else "")
        return sanitize(f"{zone['stream']} {zone['zone']}  {zone['state']}  examples: {examples}  {note}".rstrip())

    def saved(self, manifest: Row) -> str:
        def told(span: Row) -> str:
            when = self._clock(span["start"]) if span["start"] else _offset(span["offset"])
            return f"{span['stream']} {when} for {timedelta(seconds=round(span['duration']))}"

        lines = [f"Saved in {manifest['path']}"]
        lines += [
            f"   {one['name']}  {_offset(round(one['duration']))}  {one['bytes'] / 1e6:.1f} MB"
            for one in manifest["files"]
        ]
        lines += [f"   missing: {told(gap)}  {gap['reason'].replace('_', ' ')}" for gap in manifest["gaps"]]
        return "\n".join(map(sanitize, lines))

    def pin(self, pin: Row) -> str:
        return f"{self._interval(pin)}  pinned by {'an alert' if pin['by'] == 'alert' else 'a user'}"

    def forgotten(self, report: Row) -> str:
        if not (report["stretches"] or report["records"]):
            return "Nothing is stored of that."
        lines = [f"{name}  the whole stream" for name in report["streams"]]
        intervals = [one for one in report["stretches"] if one["stream"] not in report["streams"]]
        lines += map(self._interval, intervals[:INTERVALS_SHOWN])
        if len(intervals) > INTERVALS_SHOWN:
            lines.append(f"and more: {timedelta(seconds=round(report['seconds']))} in all")
        lines.append(
            "records: " + (", ".join(f"{count} {kind}" for kind, count in report["records"].items()) or "none")
        )
        lines += [f"video: {report['clip_bytes'] / 1e6:.1f} MB"] if report["clip_bytes"] else []
        lines += [f"all of the uploaded file {name}" for name in report["uploads"]]
        lines += [f"that part of the uploaded file {name}, whose rest is kept" for name in report["cut_uploads"]]
        notes = [f"{name} is your own file. It is not changed, and still holds this." for name in report["files"]]
        heading = "Forgotten:" if report["done"] else "This would be forgotten:"
        return "\n".join(map(sanitize, [heading, *(f"   {line}" for line in lines), *notes]))

    def finding(self, finding: Row) -> str:
        return sanitize(f"{finding['status']:8}{finding['check']}: {finding['text']}")

    def _interval(self, interval: Row) -> str:
        """The end is rounded up, so that the times as shown take in all of it."""
        end = datetime.fromisoformat(interval["end"]) + timedelta(microseconds=999_999)
        return f"{interval['stream']}  {self._clock(interval['start'])} to {self._clock(end.isoformat())}"

    def _clock(self, time: str) -> str:
        return datetime.fromisoformat(time).astimezone(self._zone).strftime("%Y-%m-%d %H:%M:%S")


def csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    cells = (sanitize(cell) if isinstance(cell, str) else cell for cell in cells)
    # A spreadsheet runs a cell that starts like a formula.
    safe = (f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]", cell) else cell for cell in cells)
    csv.writer(line).writerow(safe)
    return line.getvalue().removesuffix("\r\n")


def _offset(seconds: float) -> str:
    return str(timedelta(seconds=int(max(seconds, 0)))).removeprefix("0:").removeprefix("0")


def sanitize(line: str) -> str:
    """Speech, captions and the names of files must not send escape codes, or reverse the text beside them."""
    return _CONTROL_CHARACTERS.sub(" ", line).encode(errors="backslashreplace").decode()


def sanitize_lines(text: str) -> str:
    return "\n".join(map(sanitize, text.split("\n")))

"""The command line's grammar. It imports next to nothing, so that --help is instant."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import NoReturn

from framelore.config.errors import FrameloreError, InputError
from framelore.daemon.core.output import sanitize

TIME = 'RFC 3339, words such as "yesterday 6pm" or, for a recording, seconds from its start'
METHODS = ["auto", "now", "compute", "recall", "explore", "sweep"]
TIME_SOURCES = ["auto", "name", "metadata", "modified", "none"]
ABLATIONS = [
    "no-memory",
    "transcript-only",
    "captions-only",
    "no-episodes",
    "no-narrative",
    "no-graph",
    "no-stable-names",
    "no-scenes",
]


def main(arguments: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(arguments)
    # Arrow's own allocator never gives back what a thread once used.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # This process works on small arrays, for which a pool's threads only spin.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    try:
        from framelore.daemon.cli.commands import run

        return run(args)
    except FrameloreError as error:
        print(f"framelore: {sanitize(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse repeats an argument that is out of place, and a URL may hold a password."""
        super().error(re.sub(r"\S*(?:://|:\S*@)\S*", "[URL]", sanitize(message)))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser("framelore", description="Gives a live video stream a memory.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, remote: bool = True, window: bool = False) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("-c", "--config", type=Path, metavar="FILE", help="the settings file (TOML)")
        command.add_argument("--data", type=Path, metavar="DIR", help="the memory's folder (default: framelore-data)")
        command.add_argument("--json", action="store_true", help="print one JSON object a line")
        if remote:
            command.add_argument("--server", metavar="URL", help="use this daemon, not a folder")
        if window:
            command.add_argument("--stream", action="append", metavar="NAME", help="may be repeated")
            command.add_argument("--since", metavar="TIME", help=TIME)
            command.add_argument("--until", metavar="TIME", help=TIME)
        return command

    serve = add("serve", "Watch live streams, and answer questions about them.", remote=False)
    serve.add_argument("sources", nargs="*", metavar="[NAME=]URL", help="a camera's URL, or a file to play as live")
    serve.add_argument("--host", help="default: 127.0.0.1; any other address needs FRAMELORE_TOKEN")
    serve.add_argument("--port", type=int, help="default: 8420")
    serve.add_argument("--mqtt", metavar="URL", help="a broker, as mqtt://user:password@host:port")

    replay = add("replay", "Put recordings into the memory.", remote=False)
    replay.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a recording, or a folder of them")
    replay.add_argument("--name", help="one stream for all the files, each at its time (default: a stream for each)")
    replay.add_argument("--speed", type=_speed, metavar="X|max", help="times real time (default: max)")
    replay.add_argument("--start", metavar="TIME", help="when the first file began (default: what it says)")
    replay.add_argument("--time-from", default="auto", choices=TIME_SOURCES, help="where a file's start is read")
    replay.add_argument(
        "--frame-rate", type=float, metavar="N", help="of a bare stream that states none, such as .h264"
    )
    replay.add_argument("--sound-track", type=int, metavar="N", help="listen to this one alone, counted from 1")
    replay.add_argument("--ask", action="append", default=[], metavar="QUESTION", help="answer this at the end")
    replay.add_argument("--questions", type=Path, metavar="FILE", help="answer each question in it, as of its `at`")
    replay.add_argument("--explain", action="store_true", help="show each answer's plan and steps")

    ask = add("ask", "Ask a question.", window=True)
    ask.add_argument("question")
    ask.add_argument("--id", help="comes back with the answer")
    ask.add_argument("--at", metavar="TIME", help=f"answer as of this time: {TIME}")
    ask.add_argument("--option", action="append", metavar="TEXT", help="a choice; may be repeated")
    ask.add_argument("--method", default="auto", choices=METHODS)
    ask.add_argument("--conversation", metavar="NAME", help="lets a follow-up refer to earlier questions")
    ask.add_argument("--explain", action="store_true", help="show the plan, each step and the frames looked at")

    timeline = add("timeline", "List what happened, in order.", window=True)
    kinds = ["episode", "incident", "scene", "caption", "sighting", "activity", "crossing", "speech", "state"]
    kinds += ["digest", "gap"]
    timeline.add_argument("--kind", action="append", choices=kinds, help="may be repeated (default: episode, gap)")

    add("crossings", "Count what crossed each line and zone, by direction and label.", window=True)

    entities = add("entities", "List who and what was seen.", window=True)
    entities.add_argument("--mentioned", action="store_true", help="also what was only spoken of or described")

    search = add("search", "Find moments by words or by an example picture.", window=True)
    sought = search.add_mutually_exclusive_group(required=True)
    sought.add_argument("words", nargs="?")
    sought.add_argument("--picture", type=Path, metavar="FILE")
    search.add_argument("--exact", action="store_true", help='list every mention; takes "phrases", OR and NOT')
    search.add_argument("--limit", type=_count, metavar="N", help="default: 10, or all with --exact")
    search.add_argument("--csv", action="store_true", help="print CSV")

    clip = add("clip", "Save the footage of a time range, or of a search's hits, with a manifest.", window=True)
    sought = clip.add_mutually_exclusive_group()
    sought.add_argument("words", nargs="?", help="save the hits of this search")
    sought.add_argument("--picture", type=Path, metavar="FILE", help="save what looks like this example")
    clip.add_argument("--exact", action="store_true", help='every mention; takes "phrases", OR and NOT')
    clip.add_argument("--limit", type=_count, metavar="N", help="of hits (default: 10, or all with --exact)")
    clip.add_argument("--lead", type=float, metavar="SECONDS", help="the lead-in (default: 5 for a hit, else 0)")
    out = "the folder in which a new one is made (default: this one), or a .zip file"
    clip.add_argument("--out", "-o", type=Path, default=Path(), metavar="DIR|FILE.zip", help=out)

    export = add("export", "Print the transcript, or the memory and its graph.", window=True)
    export.add_argument("--format", choices=["srt", "vtt", "jsonl"], default="jsonl")

    streams = add("streams", "List the streams, or add, pause, resume, keep, release or remove one.")
    streams.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=["list", "add", "pause", "resume", "keep", "release", "remove"],
        help="keep stops all deletion by age in that stream, and release lets it go on",
    )
    streams.add_argument("name", nargs="?", metavar="NAME")
    streams.add_argument("url", nargs="?", metavar="URL", help="for add")

    _add_watch_flags(add("watch", "List the watches, or add, try, switch or remove one.", window=True))

    mode = add("mode", "Show or set the mode, such as home, away or night. Or add or remove one of your own.")
    mode.add_argument("name", nargs="?", metavar="MODE", help="set this one")
    change = mode.add_mutually_exclusive_group().add_argument
    change("--add", metavar="NAME")
    change("--remove", metavar="NAME")
    change("--history", action="store_true", help="list the changes, the newest first")
    mode.add_argument("--like", choices=["home", "away", "night"], help="what watches take the added mode for")

    teach = add("teach", "Show a zone's state by example, or list the states that are taught.")
    for part, example in (("stream", "yard"), ("zone", "garage"), ("state", "open")):
        teach.add_argument(part, nargs="?", metavar=part.upper(), help=f"such as {example}")
    teach.add_argument("--at", action="append", metavar="TIME", help=f"{TIME}; may be repeated (default: now)")
    teach.add_argument("--forget", action="store_true", help="withdraw the examples of the state, or of the zone")

    name = add("name", "Teach an entity's name.")
    name.add_argument("entity", help="such as person_a")
    name.add_argument("name")

    merge = add("merge", "Say that two entities are one.")
    merge.add_argument("entity")
    merge.add_argument("into")

    split = add("split", "Say that these sightings are of someone or something else.")
    split.add_argument("sightings", nargs="+", metavar="SIGHTING", help="an id, as `entities` shows it")

    wrong = add("wrong", "Say that a sighting was of nothing, which takes it out of the counts.")
    wrong.add_argument("sighting", help="an id, as `entities` shows it")

    forget = add("forget", "Delete a time range, a stream or an entity, for good.", window=True)
    forget.add_argument("--entity", metavar="NAME", help="such as person_a, a taught name, or an id")
    consent = forget.add_mutually_exclusive_group().add_argument
    consent("--dry-run", action="store_true", help="only show what would go")
    consent("-y", "--yes", action="store_true", help="don't ask first")

    pin = add("pin", "Keep a stretch of a live stream's video, or list what is kept.", window=True)
    pin.add_argument("--remove", action="store_true", help="let that stretch expire again")

    evaluate = add("eval", "Score the answers to a question file or a public benchmark.", remote=False)
    _add_eval_flags(evaluate)

    add("mcp", "Serve an assistant by the Model Context Protocol, on stdin and stdout.")

    add("models", "Fetch and prepare every model now.", remote=False)

    doctor = add("doctor", "Check the sources, the disk, the broker, the model servers and the models.", remote=False)
    doctor.add_argument("url", nargs="?", metavar="URL", help="check this source, and not those that are set up")

    for command in (serve, replay, ask, evaluate, doctor):
        command.add_argument(
            "--model-url",
            metavar="URL",
            help="an OpenAI-compatible server whose model answers; a key comes from FRAMELORE_SERVED__API_KEY",
        )
        command.add_argument("--model", metavar="NAME", help="which of its models (default: its only one)")
    return parser


def _add_watch_flags(command: argparse.ArgumentParser) -> None:
    flag = command.add_argument
    flag("words", nargs="?", help='such as "a person is in the driveway for over 2 minutes"')
    flag("--name", help="default: made from the words")
    flag("--cooldown", type=float, metavar="SECONDS", help="how long it stays quiet after firing")
    flag("--hours", help='when it may fire, such as "22:00-06:00"')
    flag("--mode", action="append", metavar="MODE", help="in which it may fire; may be repeated")
    flag("--updates", action="store_true", default=None, help="also send each alert's later descriptions")
    kind = command.add_mutually_exclusive_group().add_argument
    kind("--exact", action="store_true", help="the words are an exact search")
    kind("--schedule", metavar="WHEN", help='the words are a question to answer at such times as "mon-fri 08:00"')
    action = command.add_mutually_exclusive_group().add_argument
    action("--test", action="store_true", help="add nothing; show when it would have fired in the stored past")
    action("--on", metavar="NAME")
    action("--off", metavar="NAME")
    action("--remove", metavar="NAME")


def _add_eval_flags(command: argparse.ArgumentParser) -> None:
    command.epilog = "Here --data holds a memory for each video, and defaults to memories/ under --out."
    flag = command.add_argument
    flag("questions", type=Path, metavar="FILE", help="its fields tell which benchmark it is")
    flag("--videos", type=Path, metavar="DIR", help="videos and subtitles, at any depth (default: beside FILE)")
    flag("--out", type=Path, default=Path("framelore-eval"), metavar="DIR", help="default: framelore-eval")
    flag("--no-subtitles", dest="subtitled", action="store_false", help="use none; speech is still recognised")
    flag("--only", default="", metavar="PATTERN", help="only the videos whose names match")
    flag("--every-route", action="store_true", help="let every embedded route assert, to measure it")
    flag("--skip-missing", action="store_true", help="leave out the questions whose videos are not there")
    flag("--method", default="auto", choices=METHODS, help="answer every question this way")
    flag("--ablation", dest="ablations", action="append", default=[], choices=ABLATIONS, help="may be repeated")
    flag("--frames", type=_count, metavar="N", help="how many even frames no-memory takes (default: 11)")


def _speed(text: str) -> float | None:
    if text.lower() == "max":
        return None
    try:
        if isfinite(speed := float(text.lower().removesuffix("x"))) and speed > 0:
            return speed
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("give a number above 0, or max")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)

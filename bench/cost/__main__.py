"""What framelore costs, beside the baseline (baseline.py) and the floor: FFmpeg decoding the same stream.

    python -m bench.cost FOOTAGE [--questions FILE] [--only busy film lecture crossing still live] [--avx2]
    python -m bench.cost FOOTAGE --beside COMMIT [--pin 'av<19'] [--only busy still] [--rounds 3]

It fails unless the busy camera takes 7 times less CPU than the baseline, the film 3 times less, and the lecture half,
or with speakers and chapters no more; and unless crossing.mp4 replays in less than its length once the models are
loaded. targets.py has those, and the rest.

A replay is the whole command, with its start and the loading of its cached models. Questions are asked in a second
replay, so that their cost is no part of it. The baseline's cost on pictures is linear, so it runs on a leading part
and is scaled, with its loading counted once. Its peak memory is that of the leading part.

With --beside, the busy and the still camera are replayed by this tree and by that commit in turn, and no more is run.
"""

import argparse
import itertools
import json
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import many_streams
from bench.cost.beside import THIS_TREE, checked_out
from bench.cost.targets import MAX_SHARE_OF_COMMIT, misses_of
from bench.support.meter import Cost, Meter, run
from bench.support.rig import daemon_in
from bench.support.scenes import still_camera
from framelore.ingest.codec.probe import probe
from framelore.query.evaluation.cases import find_fault
from framelore.query.evaluation.layouts import load_cases
from framelore.query.types.messages import Answer

RECORDINGS = {
    "busy": "camera/one-by-one-person-detection.mp4",
    "lecture": "audio/lewin_physics_lecture.webm",
    "film": "speech_video/sintel_trailer.mp4",
    "crossing": "outside/crossing.mp4",
}
LOADS = ("busy", "film", "lecture", "crossing", "still", "live")
STILL_SECONDS, STILL_VISITS = 600, [200.6, 430.6]
WORDS_ALONE = {"FRAMELORE_DEFAULTS__SPEAKERS": "false", "FRAMELORE_MEMORY__WRITING": "false"}
WARM_UP_SECONDS = 15
"""Of the busy camera. They hold an arrival, so that every model is used."""
QUIET_BASELINE = {"OMP_WAIT_POLICY": "PASSIVE"}
"""As in framelore's workers. Threads that spin while they wait would count against the baseline."""
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # in OpenVINO, CTranslate2 and PyTorch alike
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
"""ONNX Runtime, NumPy and FFmpeg keep what the CPU has. They do little of the work."""


@dataclass(frozen=True)
class Row:
    load: str
    runner: str
    cost: Cost
    lag: str = ""
    score: str = ""
    notes: str = ""

    def show(self):
        figures = f"{self.cost.cpu:.1f}", f"{self.cost.wall:.1f}", f"{self.cost.gigabytes:.2f}"
        print_row(self.load, self.runner, *figures, self.lag, self.score, self.notes)


def print_row(*cells):
    print("| {:8} | {:15} | {:>7} | {:>7} | {:>5} | {:>5} | {:>8} | {} |".format(*cells), flush=True)


def floor(file):
    return run(["ffmpeg", "-v", "error", "-i", file, "-f", "null", "-"])[0]


def baseline(file, pictures, language=None):
    """The cost of the whole file, and the part of it that is not loading."""
    told = ["--language", language] if language else []
    cost, output = run(
        [sys.executable, "-m", "bench.cost.baseline", file, "--pictures", pictures, *told], QUIET_BASELINE
    )
    work = json.loads(output)
    scales = {part: probe(file).duration / work[part]["seconds"] if part == "pictures" else 1 for part in work}
    cpu, wall = (sum(work[part][kind] * (scales[part] - 1) for part in work) for kind in ("cpu", "wall"))
    spent = {part: work[part]["cpu"] * scales[part] for part in work}
    return replace(cost, cpu=cost.cpu + cpu, wall=cost.wall + wall), spent


def replay(file, data, *options, env=None, checkout=THIS_TREE):
    return checkout.run("replay", file, "--data", data, "--json", *options, env=env)


def score(file, cases, env):
    """In a fresh memory, so that each question is a barrier."""
    with TemporaryDirectory() as folder:
        asked = Path(folder, "questions.jsonl")
        lines = [case.question.model_dump_json(exclude_defaults=True) + "\n" for case in cases]
        asked.write_text("".join(lines), encoding="utf-8")
        _, output = replay(file, Path(folder, "data"), "--questions", asked, env=env)
    answers = {str(answer.id): answer for answer in map(Answer.model_validate_json, output.splitlines())}
    return f"{sum(find_fault(case, answers[case.id]) is None for case in cases)} of {len(cases)}"


def visits_counted(data, checkout=THIS_TREE):
    _, output = checkout.run("ask", "How many times did a person come?", "--data", data, "--json")
    return json.loads(output)["value"]


def measure_recording(load, file, cases, pictures, language, avx2):
    """Prints the rows, and returns the targets that were missed."""
    length, least, misses = probe(file).duration, floor(file), []
    Row(load, "floor", least, notes=f"{length:.0f} s long").show()
    plain, _ = baseline(file, pictures, language)
    Row(load, "baseline", plain).show()
    loads = {"lecture": WORDS_ALONE, "lecture+": {}} if load == "lecture" else {load: {}}
    runtimes = {"": {}} | ({", AVX2": HELD_TO_AVX2} if avx2 else {})
    for name, held in itertools.product(loads, runtimes):
        env = loads[name] | runtimes[held]
        with TemporaryDirectory() as data:
            cost, _ = replay(file, data, env=env)
            visits = visits_counted(data) if load == "still" else None
        saving, share, floors = plain.cpu / cost.cpu, cost.wall / length, cost.cpu / least.cpu
        notes = f"{saving:.1f} times less than the baseline, {floors:.1f} times the floor, {share:.2f} of its length"
        marks = f"{visits} visits" if load == "still" else score(file, cases, env) if cases else ""
        Row(name, f"framelore{held}", cost, score=marks, notes=notes).show()
        # The baseline was not held back, so the held row is only told.
        if not held:
            misses += misses_of(name, saving, share, floors)
            misses += [f"still: {visits} visits were counted"] if visits not in (None, len(STILL_VISITS)) else []
    return misses


def measure_loaded(load, file):
    """The replay goes to a daemon that is ready. The time by the clock is the whole command's."""
    with TemporaryDirectory() as folder, daemon_in(Path(folder)) as daemon:
        daemon.warm_up()
        with Meter(daemon.process.pid) as meter:
            replay(file, daemon.data)
        daemon.stop()
    share = meter.cost.wall / probe(file).duration
    Row(load, "framelore", meter.cost, notes=f"{share:.2f} of its length, with the models loaded").show()
    return misses_of(load, share=share)


def measure_live(footage, seconds, pictures, language):
    """The daemon is measured with its models loaded, so the baseline's loading is left out too."""
    with TemporaryDirectory() as folder:
        outcome = many_streams.measure(footage, seconds, folder)
        films = sorted(set(Path(folder).glob("*.mp4")) - {Path(folder, "quiet.mp4")})
        least = [(floor(film), seconds / probe(film).duration) for film in films]
        speaking = Path(folder, "speaking.mp4")
        plain, spent = baseline(speaking, pictures, language)
        plain_cpu = (spent["pictures"] * len(films) + spent["sound"]) * seconds / probe(speaking).duration
    least_cpu, least_wall = (sum(getattr(cost, kind) * loops for cost, loops in least) for kind in ("cpu", "wall"))
    decoding = Cost(least_cpu, least_wall, sum(cost.gigabytes for cost, _ in least))
    Row("live", "floor", decoding, notes=f"{len(films)} streams for {seconds:.0f} s").show()
    plain = replace(plain, cpu=plain_cpu, wall=plain_cpu * plain.wall / plain.cpu)
    Row("live", "baseline", plain, notes="scaled from the speaking stream").show()
    cost, visits = outcome.cost, f"{outcome.counted} of {outcome.visits}"
    notes = f"{plain.cpu / cost.cpu:.1f} times less than the baseline, {cost.cpu / least_cpu:.1f} times the floor"
    Row("live", "framelore", cost, f"{outcome.lag:.1f}", visits, notes).show()
    return [f"live: {miss}" for miss in outcome.misses]


@contextmanager
def recording(load, footage):
    if load != "still":
        yield footage / RECORDINGS[load]
        return
    with TemporaryDirectory() as folder:
        yield still_camera(footage, Path(folder, "still.mp4"), STILL_SECONDS, (1920, 1080), 25, STILL_VISITS)


def warm_up(footage, checkouts):
    """Converting and compiling models, and reading weights from the disk, would count against the first to run."""
    with TemporaryDirectory() as folder:
        start = Path(folder, "start.mp4")
        run(["ffmpeg", "-i", footage / RECORDINGS["busy"], "-t", WARM_UP_SECONDS, "-c", "copy", start])
        for number, checkout in enumerate(checkouts):
            replay(start, Path(folder, str(number)), checkout=checkout)


def measure_beside(load, file, other, rounds):
    """The visits are told, since to see less is also cheaper."""
    spent = {other: [], THIS_TREE: []}
    for checkout in [*spent] * rounds:
        with TemporaryDirectory() as data:
            cost, _ = replay(file, data, checkout=checkout)
            Row(load, checkout.name, cost, score=f"{visits_counted(data, checkout)} visits").show()
        spent[checkout].append(cost.cpu)
    ours, theirs, most = median(spent[THIS_TREE]), median(spent[other]), MAX_SHARE_OF_COMMIT[load]
    told = f"{ours / theirs:.2f} of the CPU time of {other.name}, where {most} is the most"
    print_row(load, "ratio", f"{ours / theirs:.2f}", "", "", "", "", f"{ours:.1f} s over {theirs:.1f} s")
    return [f"{load}: {told}"] if ours / theirs > most else []


def print_heading():
    print_row("load", "run by", "CPU s", "wall s", "GB", "lag s", "right", "notes")
    print_row(*["---"] * 8)


def compare(footage, only, commit, pins, rounds):
    misses = []
    with checked_out(commit, pins) as other:
        warm_up(footage, [other, THIS_TREE])
        print_heading()
        for load in only:
            with recording(load, footage) as file:
                misses += measure_beside(load, file, other, rounds)
    return misses


def measure(footage, questions, only, pictures, live_seconds, language, avx2):
    cases, misses = load_cases(questions)[1] if questions else [], []
    warm_up(footage, [THIS_TREE])
    print_heading()
    for load in only:
        if load == "live":
            misses += measure_live(footage, live_seconds, pictures, language)
            continue
        if load == "crossing":
            misses += measure_loaded(load, footage / RECORDINGS[load])
            continue
        own = [case for case in cases if case.video.name == RECORDINGS.get(load)]
        with recording(load, footage) as file:
            misses += measure_recording(load, file, own, pictures, language, avx2)
    return misses


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--questions", type=Path, help="questions on the recordings, as `framelore eval` takes them")
    parser.add_argument("--only", nargs="+", choices=LOADS)
    parser.add_argument("--pictures", type=float, default=40, help="the baseline's leading seconds, a multiple of 10")
    parser.add_argument("--live-seconds", type=float, default=600)
    parser.add_argument("--language", help="tell the baseline what is spoken. framelore is never told")
    parser.add_argument("--avx2", action="store_true", help="add rows with the runtimes held to AVX2, as on a mini PC")
    parser.add_argument("--beside", metavar="COMMIT", help="compare with this commit, in place of the baseline")
    parser.add_argument("--pin", action="append", default=[], help="a library's version that the commit needs")
    parser.add_argument("--rounds", type=int, default=1, help="of each beside the other. Their medians are compared")
    given = parser.parse_args()
    if not given.beside:
        loads = given.only or LOADS
        return measure(
            given.footage, given.questions, loads, given.pictures, given.live_seconds, given.language, given.avx2
        )
    loads = given.only or MAX_SHARE_OF_COMMIT
    if set(loads) - set(MAX_SHARE_OF_COMMIT) or given.rounds < 1:
        parser.error("--beside takes one round or more, of busy or still")
    return compare(given.footage, loads, given.beside, given.pin, given.rounds)


if __name__ == "__main__":
    sys.exit("\n".join(f"Missed: {miss}." for miss in main()) or 0)

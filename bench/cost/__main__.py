"""What framelore costs, beside the baseline (baseline.py) and the floor: FFmpeg decoding the same stream.

    python -m bench.cost FOOTAGE [--questions FILE] [--only busy still lecture film live]

A replay is the whole command, with its start and the loading of its cached models. Questions are asked in a second
replay, so that their cost is no part of it. The baseline's cost on pictures is linear, so it runs on a leading part
and is scaled, with its loading counted once. Its peak memory is that of the leading part.
"""

import argparse
import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import many_streams
from bench.support.meter import Cost, run
from bench.support.scenes import still_camera
from framelore.ingest.codec.probe import probe
from framelore.query.evaluation.judge import find_fault
from framelore.query.evaluation.layouts import load_cases
from framelore.query.types.messages import Answer

FRAMELORE = Path(sys.executable).with_name("framelore")
RECORDINGS = {
    "busy": "camera/one-by-one-person-detection.mp4",
    "lecture": "audio/lewin_physics_lecture.webm",
    "film": "speech_video/sintel_trailer.mp4",
}
LOADS = ("busy", "still", "lecture", "film", "live")
STILL_SECONDS, STILL_VISITS = 600, [200.6, 430.6]
MIN_SAVINGS = {"busy": 5, "lecture": 2}
"""The baseline's CPU time over the product's."""
MAX_SHARE_OF_LENGTH = {"busy": 0.5}
MAX_FLOORS = {"still": 1.5}
QUIET_BASELINE = {"OMP_WAIT_POLICY": "PASSIVE"}
"""As in framelore's workers. Threads that spin while they wait would count against the baseline."""
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # in OpenVINO, CTranslate2 and PyTorch alike
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
"""ONNX Runtime, NumPy and FFmpeg keep what the CPU has. They do little of the work."""
BEYOND_AVX2 = ("avx512", "avx_vnni", "amx")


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
    print("| {:7} | {:15} | {:>7} | {:>7} | {:>5} | {:>5} | {:>8} | {} |".format(*cells), flush=True)


def has_more_than_avx2():
    return any(flag.startswith(BEYOND_AVX2) for flag in Path("/proc/cpuinfo").read_text(encoding="utf-8").split())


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


def replay(file, data, *options, env=None):
    return run([FRAMELORE, "replay", file, "--data", data, "--json", *options], env)


def score(file, cases, env):
    """In a fresh memory, so that each question is a barrier."""
    with TemporaryDirectory() as folder:
        asked = Path(folder, "questions.jsonl")
        lines = [case.question.model_dump_json(exclude_defaults=True) + "\n" for case in cases]
        asked.write_text("".join(lines), encoding="utf-8")
        _, output = replay(file, Path(folder, "data"), "--questions", asked, env=env)
    answers = {str(answer.id): answer for answer in map(Answer.model_validate_json, output.splitlines())}
    return f"{sum(find_fault(case, answers[case.id]) is None for case in cases)} of {len(cases)}"


def visits_counted(data):
    _, output = run([FRAMELORE, "ask", "How many times did a person come?", "--data", data, "--json"])
    return json.loads(output)["value"]


def measure_recording(load, file, cases, pictures, language):
    """Prints the rows, and returns the targets that were missed."""
    length, least, misses = probe(file).duration, floor(file), []
    Row(load, "floor", least, notes=f"{length:.0f} s long").show()
    runtimes = {"": {}} | ({", AVX2": HELD_TO_AVX2} if has_more_than_avx2() else {})
    plain, _ = baseline(file, pictures, language)
    Row(load, "baseline", plain).show()
    for held, env in runtimes.items():
        with TemporaryDirectory() as data:
            cost, _ = replay(file, data, env=env)
            visits = visits_counted(data) if load == "still" else None
        saving, share, floors = plain.cpu / cost.cpu, cost.wall / length, cost.cpu / least.cpu
        notes = f"{saving:.1f} times less than the baseline, {floors:.1f} times the floor, {share:.2f} of its length"
        marks = f"{visits} visits" if load == "still" else score(file, cases, env) if cases else ""
        Row(load, f"framelore{held}", cost, score=marks, notes=notes).show()
        missed = {
            f"only {saving:.1f} times less CPU than the baseline": saving < MIN_SAVINGS.get(load, 0),
            f"a replay takes {share:.2f} of its length": share >= MAX_SHARE_OF_LENGTH.get(load, float("inf")),
            f"{floors:.2f} times the floor": floors > MAX_FLOORS.get(load, float("inf")),
            f"{visits} visits were counted": load == "still" and visits != len(STILL_VISITS),
        }
        # The baseline was not held back, so the held row is only told.
        misses += [f"{load}: {miss}" for miss, is_missed in missed.items() if is_missed and not held]
    return misses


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


def main(footage, questions, only, pictures, live_seconds, language):
    cases, misses = load_cases(questions)[1] if questions else [], []
    if not has_more_than_avx2():
        print("This CPU has nothing beyond AVX2, so each row is also the row for runtimes held to AVX2.")
    print_row("load", "run by", "CPU s", "wall s", "GB", "lag s", "right", "notes")
    print_row(*["---"] * 8)
    for load in only:
        if load == "live":
            misses += measure_live(footage, live_seconds, pictures, language)
        elif load == "still":
            with TemporaryDirectory() as folder:
                file = still_camera(footage, Path(folder, "still.mp4"), STILL_SECONDS, (1920, 1080), 25, STILL_VISITS)
                misses += measure_recording(load, file, [], pictures, language)
        else:
            own = [case for case in cases if case.video.name == RECORDINGS[load]]
            misses += measure_recording(load, footage / RECORDINGS[load], own, pictures, language)
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--questions", type=Path, help="questions on the recordings, as `framelore eval` takes them")
    parser.add_argument("--only", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--pictures", type=float, default=40, help="the baseline's leading seconds, a multiple of 10")
    parser.add_argument("--live-seconds", type=float, default=600)
    parser.add_argument("--language", help="tell the baseline what is spoken. framelore is never told")
    missed = main(**vars(parser.parse_args()))
    sys.exit("\n".join(f"Missed: {miss}." for miss in missed) or 0)

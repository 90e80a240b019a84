"""Tracking of people on annotated footage, beside ByteTrack and BoT-SORT.

    make bench-tracking FOOTAGE=FOLDER    # installs the library, and then runs
    python -m bench.tracking FOOTAGE_FOLDER [--video NAME] [--detector NAME] [--quick]

crossing.mp4 is from PETS 2009 (University of Reading), with the boxes of that data set's annotators.
Ours is scored as it would be stored. Each row of the library is the best by IDF1 of twelve settings on this very video.
"""

import argparse
import asyncio
import sys
from pathlib import Path

import structlog

from bench.tracking.library import TRACKERS, tracks_by_setting
from bench.tracking.runs import detect_every_frame, track
from bench.tracking.scores import Truth, score
from framelore.config.models import ModelSettings
from framelore.config.streams import StreamSettings
from framelore.models.workers.pool import LocalWorkers

MIN_IDF1 = 0.75
MAX_COUNT_ERROR = 0.5
MAX_VISITS_ERROR = 0.2


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_score(tracker, detections, calls, scored):
    show(
        tracker,
        detections,
        calls,
        f"{scored.hota:.3f}",
        f"{scored.idf1:.3f}",
        f"{scored.count_error:.2f}",
        scored.visits,
    )


def show_library(detections, recorder, truth, fps):
    """Returns its best IDF1."""
    best = []
    for name in TRACKERS:
        tried = list(tracks_by_setting(name, recorder.people, truth.size, fps))
        moving = [[one for one in tracks if one.moved] for tracks in tried]
        for row, choices in ((name, tried), (f"{name}, without still tracks", moving)):
            best.append(max((score(tracks, truth) for tracks in choices), key=lambda scored: scored.idf1))
            show_score(row, detections, recorder.calls, best[-1])
    return max(scored.idf1 for scored in best)


async def report(video, quick, workers):
    """Returns whether every bar is met."""
    truth, settings = Truth.of(video), StreamSettings(stages={"sightings"})
    run = await track(video, settings, workers)
    ours, live_error = score(run.sightings, truth), truth.count_error(run.told)
    show("tracker", "detections", "detector calls", "HOTA", "IDF1", "count error", f"visits, of {truth.visits}")
    show(*["---"] * 7)
    show_score("framelore", "its own", run.recorder.calls, ours)
    library = show_library("the same", run.recorder, truth, settings.fps)
    if not quick:
        show_library("every frame", await detect_every_frame(video, settings, workers), truth, settings.fps)
    bars = {
        f"IDF1 {ours.idf1:.3f}, at least {MIN_IDF1}": ours.idf1 >= MIN_IDF1,
        f"IDF1 {ours.idf1:.3f}, at least the library's {library:.3f} on the same detections": ours.idf1 >= library,
        f"count error as stored {ours.count_error:.2f}, under {MAX_COUNT_ERROR}": ours.count_error < MAX_COUNT_ERROR,
        f"count error as told live {live_error:.2f}, under {MAX_COUNT_ERROR}": live_error < MAX_COUNT_ERROR,
        f"{ours.visits} visits, within {MAX_VISITS_ERROR:.0%} of {truth.visits}": (
            abs(ours.visits - truth.visits) <= MAX_VISITS_ERROR * truth.visits
        ),
    }
    print("", *(f"{'met' if met else 'MISSED'}: {bar}" for bar, met in bars.items()), sep="\n")
    return all(bars.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path, help="the folder that holds outside/")
    parser.add_argument("--video", default="outside/crossing.mp4", help="in that folder, with NAME.gt.txt beside it")
    parser.add_argument("--detector", default=ModelSettings().detector, help="as the setting models.detector")
    parser.add_argument("--quick", action="store_true", help="leave out the rows that detect on every frame")
    chosen = parser.parse_args()
    video = chosen.footage / chosen.video
    for needed in (video, video.with_suffix(".gt.txt")):
        if not needed.is_file():
            parser.error(f"{needed}: no such file")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with LocalWorkers(ModelSettings(detector=chosen.detector)) as workers:
        sys.exit(0 if asyncio.run(report(video, chosen.quick, workers)) else 1)


if __name__ == "__main__":
    main()

"""`explore`, with at most 11 frames, against 11 even frames, on a long recording spliced from real footage.

    python -m bench.explore [FOOTAGE] [--keep DIR]

An empty room and an empty road fill most of it, with brief shots of other things between. The questions ask about
those, about what lasts, and about what is never there. Both sides put their frames to the same embedded judge.
"""

from random import Random

from bench.repeats import FPS, Take, length_of, run, splice, write_questions
from framelore.config.settings import Settings
from framelore.daemon.cli.evaluate import Evaluation, run_evaluation
from framelore.query.evaluation.even_frames import DEFAULT_FRAMES
from framelore.query.evaluation.report import as_line

BRIEF = (
    "mountains", "worker", "dragon", "shop", "old man", "two cars", "desert", "tower", "helmet", "astronaut", "girl",
    "robot hand", "alley", "hills",
)  # fmt: skip
WHEN = {
    "When was the desert shown?": "desert",
    "When does an astronaut appear?": "astronaut",
    "When do we see snowy mountains?": "mountains",
    "When is the tower shown?": "tower",
    "When is the narrow alley on screen?": "alley",
}
QUESTIONS = (
    ("brief", "Was there a dragon?", {"yes": True}),
    ("brief", "Is there an old man with a beard?", {"yes": True}),
    ("brief", "Was there a red car?", {"yes": True}),
    ("brief", "Did anyone wear a bicycle helmet?", {"yes": True}),
    ("brief", "Is a robot shown?", {"yes": True}),
    ("detail", "What colour is the worker's vest?", {"words": ["orange|red"]}),
    ("detail", "What colour is the girl's hair?", {"words": ["red|reddish|auburn|orange|brown"]}),
    ("detail", "What is the worker wearing on his head?", {"words": ["helmet|hard ?hat"]}),
    ("lasting", "Is there a table?", {"yes": True}),
    ("lasting", "What colour is the table?", {"words": ["white|gr[ae]y"]}),
    ("absent", "Was there a giraffe?", {"yes": False}),
    ("absent", "Is a waterfall shown?", {"yes": False}),
    ("absent", "What colour is the sofa?", {"unknown": True}),
)
"""Model-labelled."""
SLACK_SECONDS = 1


def script(random):
    takes, spans = [], {}
    for number, shot in enumerate(BRIEF):
        takes.append(Take("empty road" if number % 3 == 2 else "empty room", random.uniform(30, 130)))
        start = sum(map(length_of, takes)) / FPS
        takes.append(Take(shot))
        spans[shot] = [start - SLACK_SECONDS, start + length_of(takes[-1]) / FPS + SLACK_SECONDS]
    when = [("when", text, {"offset": spans[shot]}) for text, shot in WHEN.items()]
    return [*takes, Take("empty room", 60)], [*when, *QUESTIONS]


async def measure(footage, folder, workers):
    (takes, questions), video = script(Random(0)), folder / "moments.mp4"
    splice(footage, takes, video)
    file, right, most = write_questions(video, questions), {}, {}
    print(f"{sum(map(length_of, takes)) / FPS / 60:.0f} minutes, {len(questions)} questions")
    for name, way in (("explore", {"method": "explore"}), ("even frames", {"ablations": ["no-memory"]})):
        traces = []
        report = await run_evaluation(Evaluation(file, folder, **way), Settings(), workers, traces.append)
        if not report["complete"]:
            raise SystemExit(next(trace.answer.error for trace in traces if trace.answer.error))
        right[name], most[name] = report["all"]["right"], max(trace.answer.frames_used for trace in traces)
        kinds = ", ".join(f"{kind} {own['right']}/{own['judged']}" for kind, own in report["by_kind"].items())
        print(
            f"{name}: {right[name]}/{len(traces)} right ({kinds}); {report['all']['frames'] / len(traces):.1f} frames "
            f"a question, {most[name]} at most; median {report['all']['median_seconds']:.1f} s"
        )
        for trace in traces if name == "explore" else ():
            if trace.fault:
                print(f"  {as_line(trace)}")
    return right["explore"] > right["even frames"] and most["explore"] <= DEFAULT_FRAMES


if __name__ == "__main__":
    run(measure, __doc__)

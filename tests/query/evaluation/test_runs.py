"""Whole evaluations of a small painted film. Only the parser is real."""

import json
import re
import shutil
from dataclasses import replace
from functools import cache

import av
import cv2
import pytest

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.daemon.cli.evaluate import Evaluation, evaluate, run_evaluation
from framelore.daemon.cli.parser import ABLATIONS, build_parser
from framelore.ingest.types.observations import KeyFrame, Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Edge, Episode, Reflection, Scene
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.models.skills import Reply
from framelore.query.embedded import answering
from framelore.query.embedded.routes import Tally
from framelore.query.evaluation.ablations import Ablation, MemoryView
from framelore.query.evaluation.memories import locked
from framelore.query.evaluation.report import as_text
from framelore.query.grammar import spelling
from tests.ingest.stage import HEIGHT, WIDTH, backdrop
from tests.models.served.chat_server import ChatServer, Response, saying
from tests.query.studio import content, reader, sight_vectors
from tests.scripted import ScriptedWorkers, word_vectors

pytestmark = pytest.mark.real

DICTIONARY = cache(spelling.SpellChecker)
SIGHTS = {"lawn": backdrop(0), "kite": backdrop(1)}
FILM = ["lawn"] * 5 + ["kite"] + ["lawn"] * 5
"""A frame a second."""
SUBTITLES = "1\n00:00:01,000 --> 00:00:04,000\nThe key is under the mat.\n"
ROWS = [
    {"id": "kite", "kind": "visual", "question": "Was there a kite?", "expect": {"yes": True}},
    {"id": "early", "kind": "absent", "question": "Was there a kite?", "at": 3, "expect": {"yes": False}},
    {"id": "key", "kind": "speech", "question": "Where is the key?", "expect": {"words": ["mat"]}},
]


def words_in(image):
    """A close-up shows nothing."""
    if image.shape[:2] != (HEIGHT, WIDTH):
        return "blur"
    return min(SIGHTS, key=lambda sight: cv2.absdiff(image, SIGHTS[sight]).mean())


class Bench:
    def __init__(self, folder, real_workers):
        self.folder = folder
        self.workers = ScriptedWorkers(
            real_workers,
            detect=lambda image: [],
            labels=lambda: ["person", "car"],
            read_screen=lambda image: [],
            describe=lambda images, *_: f"A {words_in(images[0])} lies on a hill.",
            chance_of_yes=lambda image, asked: 0.97 if words_in(image) in content(asked) else 0.4,
            embed_images=lambda images: sight_vectors([words_in(image) for image in images]),
            embed_phrases=sight_vectors,
            embed_sentences=word_vectors,
            logit_scale=lambda: 14.0,
            rerank=lambda question, passages: [1.0] * len(passages),
            read=reader("under the mat"),
            reason=lambda *_: Reply("unanswerable", 1.0),
        )

    def paint(self):
        with av.open(self.folder / "park.mp4", "w") as file:
            stream = file.add_stream("mpeg4", rate=1, width=WIDTH, height=HEIGHT, bit_rate=10**6)
            for sight in FILM:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(SIGHTS[sight], format="rgb24")))
            file.mux(stream.encode())
        (self.folder / "park.srt").write_text(SUBTITLES)

    def prepare(self, rows=ROWS, settings=None, **flags):
        file = self.folder / "questions.jsonl"
        file.write_text("".join(json.dumps({"video": "park.mp4"} | row) + "\n" for row in rows))
        self.workers.calls.clear()
        settings = Settings(models={"cache": self.folder / "cache"}, timezone="UTC", **settings or {})
        return Evaluation(file, self.folder / "out", **{"every_route": True} | flags), settings, self.workers

    async def run(self, *arguments, **flags):
        """The traces by id. The report is kept."""
        traces = []
        self.report = await run_evaluation(*self.prepare(*arguments, **flags), traces.append)
        return {trace.id: trace for trace in traces}

    @property
    def ingested(self):
        return any(call.method == "detect" for call in self.workers.calls)

    def memory(self, traces):
        (name,) = {trace.memory for trace in traces.values()}
        return Store(self.folder / "out" / "memories" / name / "memory", Settings())


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return tmp_path_factory.mktemp("first")


@pytest.fixture
async def bench(first_run, tmp_path, real_workers, monkeypatch):
    """The film's memory is made once, and each test has a copy of it. The dictionary too is read only once."""
    monkeypatch.setattr(spelling, "SpellChecker", DICTIONARY)
    if not (first_run / "out").exists():
        first = Bench(first_run, real_workers)
        first.paint()
        await first.run(ROWS[:1])
    return Bench(shutil.copytree(first_run, tmp_path / "set", ignore=shutil.ignore_patterns("runs")), real_workers)


def right(traces):
    return {key for key, trace in traces.items() if trace.right}


def answers(traces):
    return {key: trace.answer.model_dump(exclude={"seconds"}) for key, trace in traces.items()}


async def test_a_run_reports_by_kind_and_writes_its_settings_and_traces(bench, capsys):
    wrong = {"id": "wrong", "kind": "visual", "question": "Was there a car?", "expect": {"yes": True}}
    assert await evaluate(*bench.prepare([*ROWS, wrong], json=True)) == 0

    *lines, report = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(line["id"], line["fault"]) for line in lines] == [*((row["id"], None) for row in ROWS), ("wrong", "wrong")]
    assert {kind: own["accuracy"] for kind, own in report["by_kind"].items()} == {
        "absent": 1, "speech": 1, "visual": 0.5,
    }  # fmt: skip
    assert (report["ingest"]["media_seconds"], report["ingest"]["subtitled"]) == (len(FILM), 1)
    assert report["ingest"]["frames"].keys() >= {"detector", "image_text", "vision"}
    (folder,) = (bench.folder / "out" / "runs").iterdir()
    assert json.loads((folder / "report.json").read_text()) == report
    assert json.loads((folder / "settings.json").read_text())["method"] == "auto"
    assert all(json.loads(line)["answer"]["plan"] for line in (folder / "traces.jsonl").read_text().splitlines())

    await evaluate(*bench.prepare([*ROWS, wrong]))
    text = capsys.readouterr().out
    assert text.startswith("wrong: wrong, by compute: 'Was there a car?'")
    assert "3/4      75.0%" in text


async def test_a_report_tallies_each_route_and_every_route_lets_one_assert_that_has_not_earned_it(bench, monkeypatch):
    monkeypatch.setattr(answering, "measured", lambda: {"computed.tracks": Tally(20, 20)})
    rows = [
        ROWS[0],
        {"id": "nobody", "question": "Was anyone there?", "expect": {"yes": False}},
        {"id": "car", "question": "Was there a car?", "expect": {"yes": True}},
    ]

    async def tallies(every_route):
        await bench.run(rows, every_route=every_route)
        return {name: (own["right"], own["unknown"], own["wrong"]) for name, own in bench.report["by_route"].items()}

    assert await tallies(True) == {"computed.tracks": (1, 0, 1), "pictures.thing": (1, 0, 0)}
    assert await tallies(False) == {"computed.tracks": (1, 0, 1), "pictures.thing": (0, 1, 0)}
    assert re.search(r"(?m)^route +right.*\ncomputed.tracks +1/2", as_text(bench.report))


async def test_the_memory_is_frozen_so_the_order_of_questions_changes_nothing(bench):
    forward = await bench.run()
    shutil.rmtree(bench.report["folder"])
    assert answers(await bench.run(ROWS[::-1])) == answers(forward)
    assert not bench.ingested
    async with bench.memory(forward) as store:
        assert not await store.read(Reflection, Window())


async def test_a_stopped_run_resumes_and_a_mended_label_is_judged_anew(bench):
    first = await bench.run(ROWS[:2])
    with open(f"{bench.report['folder']}/traces.jsonl", "a") as file:
        file.write('{"id": "key", "vid')
    resumed = await bench.run()
    assert (resumed["kite"], right(resumed)) == (first["kite"], {"kite", "early", "key"})

    mended = await bench.run([ROWS[0] | {"expect": {"yes": False}}])
    assert (right(mended), bench.workers.calls) == (set(), [])
    assert right(await bench.run([ROWS[0] | {"question": "Was there a boat?", "expect": {"yes": False}}])) == {"kite"}


async def test_a_memory_serves_every_method_but_no_other_ingest_settings(bench):
    made = (await bench.run(ROWS[:1], method="explore"))["kite"]
    assert (made.answer.method, bench.ingested) == ("explore", False)
    other = (await bench.run(ROWS[:1], {"defaults": {"fps": 2}}, method="explore"))["kite"]
    assert bench.ingested
    assert other.memory != made.memory


async def test_without_subtitles_their_words_are_not_in_the_memory(bench):
    traces = await bench.run(subtitled=False)
    assert (right(traces), bench.report["ingest"]["subtitled"]) == ({"kite", "early"}, 0)


async def test_a_benchmarks_own_subtitle_file_is_used(bench):
    (bench.folder / "park.srt").unlink()
    (bench.folder / "park_en.json").write_text('[{"timestamp": [101, 104], "text": "The key is under the mat."}]')
    row = {
        "id": "key", "video_path": "park.mp4", "subtitle_path": "park_en.json", "starting_timestamp_for_subtitles": 100,
        "question": "Where is the key?", "candidates": ["In the car", "Under the mat"], "correct_choice": 1,
    }  # fmt: skip
    async with bench.memory(await bench.run([row])) as store:
        (said,) = await store.read(Utterance, Window())
    assert (bench.report["layout"], said.text) == ("LongVideoBench", "The key is under the mat.")


async def test_a_failed_model_leaves_no_memory_and_the_next_run_makes_it(bench):
    def fail(*_):
        raise ModelError("The vision model died.")

    shutil.rmtree(bench.folder / "out")
    working, bench.workers.functions["describe"] = bench.workers.functions["describe"], fail
    failed = await bench.run()
    assert {trace.answer.error for trace in failed.values()} == {"The vision model died."}
    assert (bench.report["complete"], bench.report["all"]["accuracy"]) == (False, 0)

    bench.workers.functions["describe"] = working
    assert len(right(await bench.run())) == len(ROWS)


async def test_there_is_no_fallback_for_a_server_that_fails(bench):
    verdict = {"seen": "A kite.", "answer": "Yes.", "value": True, "evidence": [1], "confidence": 3}
    async with ChatServer(Response(503)) as server:
        served = {"served": {"url": server.url, "model": "only-model", "roles": ["answer"], "retries": 0}}
        assert await evaluate(*bench.prepare(ROWS[:1], served)) == 1
        server.script = [saying(json.dumps(verdict))]
        assert right(await bench.run(ROWS[:1], served)) == {"kite"}
    assert (bench.report["all"]["prompt_tokens"], bench.ingested) == (100, False)
    with open(f"{bench.report['folder']}/settings.json") as file:
        assert server.url not in file.read()


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ({"ablations": ["transcript-only"]}, {"key"}),
        ({"ablations": ["captions-only"]}, set()),
        ({"ablations": ["no-graph", "no-narrative"]}, {"kite", "early", "key"}),
        ({"ablations": ["no-memory"]}, {"kite"}),
        ({"ablations": ["no-memory"], "frames": 2}, set()),
    ],
)
async def test_an_ablation_loses_the_answers_that_needed_what_it_hides(bench, flags, kept):
    traces = await bench.run(**flags)
    assert (right(traces), bench.report["complete"], bench.ingested) == (kept, True, False)
    if "no-memory" in flags["ablations"]:
        assert traces["kite"].answer.frames_used == flags.get("frames", 11)


async def test_a_view_of_the_memory_hides_what_is_ablated(bench):
    async with bench.memory(await bench.run(ROWS[:1])) as store:
        (episode, *_) = await store.read(Episode, Window())
        await store.put([replace(episode, role="introduction")])

        async def kinds(*ablations):
            view = MemoryView(store, ablations)
            return {kind for kind in (Utterance, Caption, KeyFrame, Edge) if await view.read(kind, Window())}

        assert await kinds() == {Utterance, Caption, KeyFrame, Edge}
        assert await kinds("no-graph") == {Utterance, Caption, KeyFrame}
        assert (await kinds("transcript-only"), await kinds("captions-only")) == ({Utterance}, {Caption})
        assert (await MemoryView(store, ["no-narrative"]).get(Episode, [episode.id]))[0].role == ""


async def test_names_and_scenes_are_left_out_when_the_memory_is_made(bench):
    traces = await bench.run(ROWS[:1], ablations=["no-stable-names", "no-scenes"])
    assert (right(traces), bench.ingested) == ({"kite"}, True)
    async with bench.memory(traces) as store:
        assert not store.made_with[0]["memory"]["stable_names"]
        assert [scene.end - scene.start for scene in await store.read(Scene, Window())] == [10, 1]


async def test_a_damaged_video_costs_only_its_own_questions(bench):
    (bench.folder / "torn.mp4").write_bytes(b"no film")
    rows = [ROWS[0] | {"video": "torn.mp4"}, ROWS[1] | {"video": "gone.mp4"}, ROWS[2]]
    traces = await bench.run(rows, skip_missing=True)
    assert (right(traces), bench.report["skipped"], traces["kite"].answer.bad_input) == ({"key"}, 1, True)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"rows": [ROWS[0], ROWS[1] | {"video": "gone.mp4"}]}, "gone.mp4. Give --skip-missing"),
        ({"only": "beach"}, "no video's name matches"),
        ({"frames": 3}, "--frames goes with"),
        ({"ablations": ["no-memory"], "method": "sweep"}, "Leave out --method"),
        ({"ablations": ["transcript-only", "captions-only"]}, "one at a time"),
        ({"settings": {"served": {"url": "http://model.invalid"}}}, "served.model"),
    ],
)
async def test_a_mistake_is_told_before_any_model_runs(bench, flags, told):
    with pytest.raises(InputError, match=told):
        await bench.run(**flags)
    assert not bench.workers.calls


async def test_two_evaluations_never_share_a_run(bench, tmp_path):
    await bench.run(ROWS[:1])
    with locked(tmp_path / bench.report["folder"]), pytest.raises(FrameloreError, match="in use"):
        await bench.run()


def test_the_commands_flags_are_an_evaluations_fields():
    flags = vars(build_parser().parse_args(["eval", "questions.jsonl"]))
    assert flags.keys() - {"command", "config", "model", "model_url"} == Evaluation.__dataclass_fields__.keys()
    assert tuple(ABLATIONS) == Ablation.__args__

"""Question files, on invented rows in the layout of each benchmark."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.probe import MediaFile
from framelore.query.evaluation.cases import Expectation, Video
from framelore.query.evaluation.layouts import load_cases
from framelore.query.evaluation.media import VideoFiles, cues_of, locate

OWN = {"id": "a", "video": "yard.mp4", "kind": "count", "question": "How many?", "expect": {"number": [1, 2]}}
OPTIONS = ["A kite.", "A heron.", "A boat.", "Nothing."]
LETTERED = [f"{letter}. {option}" for letter, option in zip("ABCD", OPTIONS, strict=True)]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def load(tmp_path):
    def written(content, name="questions.json"):
        path = tmp_path / name
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_cases(path)

    return written


def test_our_own_rows(load):
    layout, (case,) = load(lines(OWN | {"at": 4, "note": "easy"}))
    assert (layout, case.id, case.video, case.kinds) == ("framelore", "a", Video("yard.mp4"), ("count",))
    assert (case.question.at, case.expect, case.choice_only) == (4, Expectation(number=(1, 2)), False)


def test_our_own_rows_as_a_spreadsheet_saves_them(load):
    table = '\ufeffID;Video;Kind;Question;At;Expect\r\na;yard.mp4;count;How many?;;"{""number"": [1, 2]}"\r\n;;;;;\r\n'
    assert load(table, "questions.csv") == load(lines(OWN))


def test_video_mme(tmp_path):
    row = {
        "video_id": "001", "duration": "short", "domain": "Life", "sub_category": "Pets", "url": "",
        "videoID": "-aB_c", "question_id": "001-1", "task_type": "Object Recognition", "question": "What lands?",
        "options": LETTERED, "answer": "B",
    }  # fmt: skip
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "test.parquet")
    layout, (case,) = load_cases(tmp_path / "test.parquet")
    assert (layout, case.id, case.video) == ("Video-MME", "001-1", Video("-aB_c", "-aB_c.srt"))
    assert (case.question.options, case.expect.choice, case.choice_only) == (OPTIONS, 1, True)
    assert case.kinds == ("Object Recognition", "short video")


def test_long_video_bench_with_and_without_its_answers(load):
    row = {
        "video_id": "v", "id": "v_0", "question": "What lands?", "candidates": OPTIONS, "video_path": "v.mp4",
        "subtitle_path": "v_en.json", "duration": 55.5, "duration_group": 60, "question_category": "S2O",
        "starting_timestamp_for_subtitles": 100,
    }  # fmt: skip
    layout, (judged, kept_back) = load([row | {"correct_choice": 0}, row | {"id": "v_1"}])
    assert (layout, judged.video, judged.question.until) == ("LongVideoBench", Video("v.mp4", "v_en.json", 100), 55.5)
    assert (judged.expect.choice, judged.kinds, kept_back.expect) == (0, ("S2O", "up to 60 s"), None)


def test_long_video_benchs_subtitles_are_moved_and_cut_to_the_video(tmp_path):
    cues = [
        {"timestamp": [10, 12], "text": "Too early."},
        {"start": "00:01:41.500", "end": "00:01:43.000", "line": "Look\nup."},
        {"timestamp": [110.0, None], "text": "A heron."},
    ]
    (tmp_path / "v_en.json").write_text(json.dumps(cues))
    file = MediaFile(tmp_path / "v.mp4", 20, frozenset(), 0, "")
    found = cues_of(VideoFiles(file.path, tmp_path / "v_en.json", 100), file, StreamSettings())
    assert [(cue.time, cue.end, cue.text) for cue in found] == [(1.5, 3, "Look up."), (10, 20, "A heron.")]


def test_egoschema_is_its_subset_where_the_answers_lie_beside_it(load, tmp_path):
    options = {f"option {number}": f"C does {number}." for number in range(5)}
    rows = [{"q_uid": uid, "google_drive_id": "x", "question": "What does C do?", **options} for uid in ("u1", "u2")]
    assert [case.expect for case in load(rows)[1]] == [None, None]
    (tmp_path / "subset_answers.json").write_text('{"u2": 0}')
    layout, (case,) = load(rows)
    assert (layout, case.video.name, case.expect.choice, len(case.question.options)) == ("EgoSchema", "u2", 0, 5)


def test_next_qa(load):
    header = "video,frame_count,width,height,question,answer,qid,type,a0,a1,a2,a3,a4\n"
    layout, (case,) = load(header + '123,90,640,480,"what came before, then",0,6,TP,a,b,c,4,none\n', "val.csv")
    assert (layout, case.id, case.video.name, case.kinds) == ("NExT-QA", "123_6", "123", ("TN", "T"))
    assert (case.question.options, case.expect.choice) == (["a", "b", "c", "4", "none"], 0)


def test_lvbench(load):
    text = "What lands?\n(A) A kite.\n(B) A heron.\n(C) A boat.\n(D) Nothing."
    item = {"uid": 55, "question": text, "answer": "D", "question_type": ["reasoning"], "time_reference": "00:15-00:19"}
    layout, (case,) = load(lines({"key": "abc", "type": "tv", "qa": [item], "video_info": {"fps": 30}}))
    assert (layout, case.id, case.video.name, case.kinds) == ("LVBench", "55", "abc", ("reasoning",))
    assert (case.question.question, case.question.options, case.expect.choice) == ("What lands?", OPTIONS, 3)


def streaming_row(task, stamp, options):
    item = {"task_type": task, "question": "What is there now?", "time_stamp": stamp, "answer": "C", "options": options}
    return {"time": "[0:00:00 - 0:01:00]", "video_path": "./videos/sample_1.mp4", "questions": [item]}


def test_streaming_bench_asks_as_of_each_time_stamp(load):
    tight = [option.replace(". ", ".", 1) for option in LETTERED]
    stamps = {"00:01:05": LETTERED, "1:05": OPTIONS, "0:1:5": tight}
    layout, cases = load([streaming_row("Counting", *pair) for pair in stamps.items()])
    assert (layout, [case.id for case in cases]) == ("StreamingBench", ["sample_1-1", "sample_1-2", "sample_1-3"])
    for case in cases:
        assert (case.question.at, case.question.options, case.question.conversation) == (65, OPTIONS, None)
        assert (case.video.name, case.expect.choice) == ("sample_1.mp4", 2)


@pytest.mark.parametrize(
    ("entries", "options", "right"),
    [
        (["A. A", "kite.", *LETTERED[1:]], OPTIONS, 2),
        ([*LETTERED[:2], "C.", "A boat.", LETTERED[3]], OPTIONS, 2),
        ([*LETTERED[:3], "D. Nothing", "at all."], [*OPTIONS[:3], "Nothing at all."], 2),
        (["A. John", "F. Kennedy", *LETTERED[1:]], ["John F. Kennedy", *OPTIONS[1:]], 2),
        ([*LETTERED[:3], "Nothing."], OPTIONS, 2),
        ([LETTERED[0], "A heron.", *LETTERED[2:]], OPTIONS, 2),
        ([*LETTERED, "E. Rain."], [*OPTIONS, "Rain."], 2),
        ([*OPTIONS, "Rain."], [*OPTIONS, "Rain."], 2),
        ([*LETTERED, ""], OPTIONS, 2),
        ([*LETTERED[:3], ""], OPTIONS[:3], 2),
        (["", *LETTERED[1:]], OPTIONS[1:], 1),
        (["", *LETTERED], OPTIONS, 2),
        ([LETTERED[0], "B. ", *LETTERED[2:]], [OPTIONS[0], *OPTIONS[2:]], 1),
        ([*OPTIONS[:2], " ", OPTIONS[3]], [*OPTIONS[:2], OPTIONS[3]], None),
    ],
)
def test_a_split_or_empty_option_does_not_move_the_right_answer(load, entries, options, right):
    _, (case,) = load([streaming_row("Counting", "0:05", entries)])
    assert (case.question.options, case.expect and case.expect.choice) == (options, right)


def test_streaming_benchs_sequential_task_is_a_conversation(load):
    _, cases = load([[streaming_row("Sequential Question Answering", stamp, OPTIONS) for stamp in ("0:05", "0:09")]])
    assert [case.question.conversation for case in cases] == ["sample_1"] * 2


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", "holds no questions"),
        (lines(OWN) + '{"id": "b", "vid', "line 2: not valid JSON"),
        (lines(OWN, OWN), "line 2: an earlier question has the id 'a'"),
        (lines(OWN | {"att": 4}), "line 1, read as framelore: att"),
        (lines(OWN | {"at": -1}), "line 1, read as framelore: at"),
        (lines(OWN | {"expect": {"yes": True, "unknown": True}}), "give one of"),
        (lines(OWN | {"expect": {"number": [2, 1]}}), "lower end first"),
        (lines(OWN | {"expect": {"words": ["("]}}), "not a regular expression"),
        (lines(OWN | {"options": ["a"], "expect": {"choice": 1}}), "there are 1 options"),
        (lines({"title": "x"}), "fit none of the layouts"),
        ([1], "row 1: a row must be a JSON object"),
        ([streaming_row("Counting", "soon", OPTIONS)], "hours:minutes:seconds"),
        (lines(OWN).encode("utf-16"), "not UTF-8"),
        (b"PAR1 and no more", "damaged or cut off"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(load, content, told):
    with pytest.raises(InputError, match=f"questions.json.*{told}"):
        load(content)


def test_videos_and_subtitles_are_found_at_any_depth(tmp_path):
    for name in ("data/abc.MP4", "data/ABC.mp4", "subtitle/abc.srt", "one/twin.mp4", "two/twin.mp4", "data/mute.mkv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    spoken, mute = Video("abc", "abc.srt"), Video("mute", "mute.srt")

    assert locate([spoken, mute, Video("gone")], tmp_path, True) == {
        spoken: VideoFiles(tmp_path / "data/abc.MP4", tmp_path / "subtitle/abc.srt"),
        mute: VideoFiles(tmp_path / "data/mute.mkv"),
    }
    assert locate([spoken], tmp_path, False)[spoken].subtitles is None
    with pytest.raises(InputError, match="--no-subtitles"):
        locate([mute], tmp_path, True)
    with pytest.raises(InputError, match="could be"):
        locate([Video("twin")], tmp_path, True)

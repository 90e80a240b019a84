"""Files give the same result however people, Windows or a spreadsheet saved them, or say why not."""

import json

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.config.streams import StreamSettings
from framelore.daemon.core.parsing import read_question_file
from framelore.ingest.files.subtitles import read_cues
from framelore.query.evaluation.layouts import load_cases

QUESTIONS = [
    {"id": "a", "question": "Is anyone at the café, now?", "at": 4.5},
    {"id": "b", "question": "How many?", "options": ["one", "two"]},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in QUESTIONS)
TABLE = 'id,question,at,options\na,"Is anyone at the café, now?",4.5,\nb,How many?,,"[""one"", ""two""]"\n'
GERMAN = 'ID;Question;At;Options;\na;Is anyone at the café, now?;4,5;;\n;;;;\nb;How many?;;"[""one"", ""two""]";\n'
REMARKED = (
    "Asked by,id,question,Remarks,at,options,remarks\n"
    'Jo,a,"Is anyone at the café, now?","again,\nnext week",4.5,,\nSam,,,more below,,,\n'
    ',b,How many?,,,"[""one"", ""two""]",why?\n'
)
CUES = "1\n00:00:01.000 --> 00:00:02.500\nHello,\ncafé.\n\n2\n00:00:03.000 --> 00:00:04.000\n42 <i>cats</i>\n"
CASES = 'id,video,question,at,expect\na,door.mp4,Anyone at the café?,4.5,"{""yes"": true}"\n'
DEEP = "[" * 5000 + "]" * 5000


def questions(path):
    return [row.model_dump(exclude_defaults=True) for row in read_question_file(path)]


def cues(path):
    read = read_cues(path.with_suffix(".mp4"), 60, StreamSettings())
    return [(cue.time, cue.end, cue.text) for cue in read]


def cases(path):
    return [(case.question.question, case.question.at, case.expect.yes) for case in load_cases(path)[1]]


def vocabulary(path):
    return load_settings(path).defaults.vocabulary


FILES = [
    ("a.toml", '[defaults]\nvocabulary = ["café"]\n', vocabulary, ("café",)),
    ("a.jsonl", LINES, questions, QUESTIONS),
    ("a.json", json.dumps(QUESTIONS, indent=2, ensure_ascii=False), questions, QUESTIONS),
    ("a.csv", TABLE, questions, QUESTIONS),
    ("a.CSV", GERMAN, questions, QUESTIONS),
    ("a.csv", "sep=;\n" + GERMAN, questions, QUESTIONS),
    ("a.csv", "Questions, for March\n\n" + TABLE, questions, QUESTIONS),
    ("a.csv", REMARKED, questions, QUESTIONS),
    ("a.csv", CASES.replace("\n", ",checked\n"), cases, [("Anyone at the café?", 4.5, True)]),
    ("a.srt", CUES.replace(".0", ",0").replace(".5", ",5"), cues, [(1, 2.5, "Hello, café."), (3, 4, "42 cats")]),
    ("a.vtt", "WEBVTT\n\n" + CUES, cues, [(1, 2.5, "Hello, café."), (3, 4, "42 cats")]),
    ("a.csv", CASES, cases, [("Anyone at the café?", 4.5, True)]),
    ("a.csv", "Our set\n" + CASES.replace(",", ";").replace("4.5", "4,5"), cases, [("Anyone at the café?", 4.5, True)]),
]


@pytest.mark.parametrize(("name", "text", "read", "expected"), FILES, ids=range(len(FILES)))
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, text, read, expected):
    path = tmp_path / name
    for saved in (
        text,
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.rstrip(),
        f"\n{text}\n\n",
    ):
        path.write_bytes(saved.encode())
        assert read(path) == expected, saved
    for encoding in ("utf-16", "cp1252"):
        path.write_bytes(text.encode(encoding))
        with pytest.raises(InputError, match="Save it as UTF-8"):
            read(path)


@pytest.mark.parametrize(
    ("name", "text", "read", "cause"),
    [
        ("a.toml", f"a = {DEEP}", vocabulary, "nested more than"),
        ("a.jsonl", "\n", questions, "no questions"),
        ("a.csv", "", questions, "no questions"),
        ("a.csv", "id,text\n1,Anyone?\n", questions, "no column is named question"),
        ("a.csv", "question,stream\nAnyone?,door\n", questions, "name the column 'stream' 'streams'"),
        ("a.csv", "question,At (s)\nAnyone?,4\n", questions, "name the column .* 'at'"),
        ("a.csv", CASES.replace(",at,", ",att,"), cases, "name the column 'att' 'at'"),
        ("a.json", f'[\n{{"question": {DEEP}}}]', questions, "nested more than"),
        ("a.jsonl", f'\n{{"question": {DEEP}}}', cases, "line 2: .*nested more than"),
        ("a.csv", CASES.replace('"{""yes"": true}"', DEEP), cases, "line 2.*nested more than"),
        ("a.csv", "Title\n" + CASES.replace("4.5", '"1,200"'), cases, "line 3.*at: "),
        ("a.csv", CASES.replace("Anyone", "a" * 4000), cases, "4000 characters"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, text, read, cause):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read(path)


def test_a_comma_without_quotes_costs_only_its_row_and_never_half_a_question(tmp_path):
    (path := tmp_path / "a.csv").write_text("question,remarks\nA van, or a car?\nA van, or a car?,soon\nA bus?, soon\n")
    half, too_many, good = read_question_file(path)
    assert "line 2: the question seems to run on" in str(half) and "line 3: 3 cells" in str(too_many)
    assert good.question == "A bus?"


@pytest.mark.parametrize("cell", ["door, back-yard", "door;back-yard", '[""door"", ""back-yard""]'])
def test_a_cell_names_streams_plainly_or_as_json(tmp_path, cell):
    (path := tmp_path / "a.csv").write_text(f'question,streams\nA van?,"{cell}"\n')
    assert [row.streams for row in read_question_file(path)] == [["door", "back-yard"]]

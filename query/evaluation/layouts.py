"""Dataset loaders: our question format and each public benchmark's, as the fields of one row."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar

import structlog
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, TypeAdapter, ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.config.safe_json import parse_json
from framelore.query.evaluation.cases import Case, Expectation, Video
from framelore.query.evaluation.options import choices_of, index_of
from framelore.query.evaluation.rows import Row, read_json, read_rows
from framelore.query.types.messages import Question

EGOSCHEMA_ANSWERS = "subset_answers.json"

log = structlog.get_logger()


def clock_seconds(stamp: object) -> float:
    """From 1:02:03.5, 02:03 or 123."""
    if not re.fullmatch(r"(\d+ *: *){0,2}\d+(\.\d+)?", str(stamp)):
        raise ValueError("write it as hours:minutes:seconds")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(str(stamp).split(":"))))


InCell = BeforeValidator(lambda value: parse_json(value) if isinstance(value, str) else value)
"""A spreadsheet's cell holds a list or an object as JSON."""
Texts = Annotated[list[str], InCell]
Seconds = Annotated[float, Field(ge=0)]


class Layout(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    title: ClassVar[str]

    def cases(self) -> list[Case]:
        raise NotImplementedError


class Own(Layout, extra="forbid"):
    title = "framelore"
    id: str
    video: str
    kind: str = "other"
    question: str
    at: Seconds | None = None
    since: Seconds | None = None
    until: Seconds | None = None
    options: Texts | None = None
    conversation: str | None = None
    expect: Annotated[Expectation, InCell]
    note: Any = None

    def cases(self) -> list[Case]:
        question = Question(**self.model_dump(exclude={"video", "kind", "expect", "note"}))
        return [Case(Video(self.video), question, self.expect, (self.kind,))]


class VideoMme(Layout):
    title = "Video-MME"
    videoid: str
    question_id: str
    duration: str
    task_type: str
    question: str
    options: Texts
    answer: str

    def cases(self) -> list[Case]:
        options, right = choices_of(self.options, self.answer)
        question = Question(id=self.question_id, question=self.question, options=options)
        video = Video(self.videoid, subtitles=f"{self.videoid}.srt")
        return [_choice(video, question, right, self.task_type, f"{self.duration} video")]


class LongVideoBench(Layout):
    title = "LongVideoBench"
    id: str
    video_path: str
    subtitle_path: str
    starting_timestamp_for_subtitles: float = 0
    duration: Seconds | None = None
    question_category: str | None = None
    duration_group: str | None = None
    question: str
    candidates: Texts
    correct_choice: Annotated[int, Field(ge=-1)] = -1

    def cases(self) -> list[Case]:
        # Its own loader reads no frame past `duration`.
        question = Question(id=self.id, question=self.question, options=self.candidates, until=self.duration)
        video = Video(self.video_path, self.subtitle_path, self.starting_timestamp_for_subtitles)
        right = self.correct_choice if self.correct_choice >= 0 else None
        group = self.duration_group and f"up to {self.duration_group} s"
        return [_choice(video, question, right, self.question_category, group)]


class EgoSchema(Layout):
    title = "EgoSchema"
    q_uid: str
    question: str
    a: str = Field(alias="option 0")
    b: str = Field(alias="option 1")
    c: str = Field(alias="option 2")
    d: str = Field(alias="option 3")
    e: str = Field(alias="option 4")
    answer: NonNegativeInt | None = None

    def cases(self) -> list[Case]:
        question = Question(id=self.q_uid, question=self.question, options=[self.a, self.b, self.c, self.d, self.e])
        return [_choice(Video(self.q_uid), question, self.answer)]


class NextQa(Layout):
    title = "NExT-QA"
    video: str
    qid: str
    type: str
    question: str
    answer: NonNegativeInt
    a0: str
    a1: str
    a2: str
    a3: str
    a4: str

    def cases(self) -> list[Case]:
        options = [self.a0, self.a1, self.a2, self.a3, self.a4]
        question = Question(id=f"{self.video}_{self.qid}", question=self.question, options=options)
        # Its own scoring counts "previous" with "next", and sums the types by their first letter.
        kind = "TN" if self.type.upper() == "TP" else self.type.upper()
        return [_choice(Video(self.video), question, self.answer, *dict.fromkeys((kind, kind[0])))]


class LvBench(Layout):
    class Item(Layout):
        uid: str
        question: str
        answer: str
        question_type: list[str] = []

    title = "LVBench"
    key: str
    qa: list[Item]

    def cases(self) -> list[Case]:
        cases = []
        for item in self.qa:
            text, *options = re.split(r"\n\s*\([A-Z]\)", item.question)
            question = Question(id=item.uid, question=text, options=options)
            cases.append(_choice(Video(self.key), question, index_of(item.answer), *item.question_type))
        return cases


class StreamingBench(Layout):
    class Item(Layout):
        task_type: str
        question: str
        time_stamp: Annotated[float, BeforeValidator(clock_seconds)]
        options: list[str]
        answer: str

    title = "StreamingBench"
    video_path: str
    questions: list[Item]

    def cases(self) -> list[Case]:
        path, cases = PurePosixPath(self.video_path), []
        for item in self.questions:
            options, right = choices_of(item.options, item.answer)
            question = Question(
                id=path.stem,
                question=item.question,
                options=options,
                at=item.time_stamp,
                conversation=path.stem if item.task_type.lower().startswith("sequential") else None,
            )
            cases.append(_choice(Video(path.name), question, right, item.task_type))
        return cases


LAYOUTS: tuple[type[Layout], ...] = (Own, VideoMme, LongVideoBench, EgoSchema, NextQa, LvBench, StreamingBench)


def load_cases(path: Path) -> tuple[str, list[Case]]:
    """The name of the file's layout, which its fields give away, and its questions."""
    rows = read_rows(path)
    layout = _layout_of(path, *rows[0])
    if layout is Own:
        rows = read_rows(path, Own.model_fields)
    cases: dict[str, Case] = {}
    asked: Counter[str] = Counter()
    for place, row in _with_subset_answers(path, rows) if layout is EgoSchema else rows:
        try:
            own = layout.model_validate(row).cases()
        except ValueError as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path}, {place}, read as {layout.title}: {cause}.") from None
        for case in own:
            if layout is StreamingBench:
                # It has no ids, and one video may have several rows.
                asked[case.id] += 1
                case = replace(case, question=case.question.model_copy(update={"id": f"{case.id}-{asked[case.id]}"}))
            if cases.setdefault(case.id, case) is not case:
                raise InputError(f"{path}, {place}: an earlier question has the id {case.id[:80]!r}.")
    if not cases:
        raise InputError(f"{path}: it holds no questions.")
    return layout.title, list(cases.values())


def _layout_of(path: Path, place: str, row: Row) -> type[Layout]:
    def share_present(layout: type[Layout]) -> float:
        needed = [field.alias or name for name, field in layout.model_fields.items() if field.is_required()]
        return sum(name in row for name in needed) / len(needed)

    if share_present(layout := max(LAYOUTS, key=share_present)) < 0.5:
        raise InputError(
            f"{path}, {place}: the fields {', '.join(row)[:200]!r} fit none of the layouts: "
            f"{', '.join(layout.title for layout in LAYOUTS)}."
        )
    return layout


def _with_subset_answers(path: Path, rows: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    if not (file := path.with_name(EGOSCHEMA_ANSWERS)).exists():
        log.warning(f"no {EGOSCHEMA_ANSWERS} beside the questions, so all are asked and none is judged")
        return rows
    try:
        answers = TypeAdapter(dict[str, NonNegativeInt]).validate_python(read_json(file))
    except ValidationError as error:
        raise InputError(f"{file}: {describe_invalid(error)}.") from None
    return [(place, row | {"answer": answers[uid]}) for place, row in rows if (uid := str(row.get("q_uid"))) in answers]


def _choice(video: Video, question: Question, right: int | None, *kinds: str | None) -> Case:
    expect = None if right is None else Expectation(choice=right)
    return Case(video, question, expect, tuple(filter(None, kinds)), choice_only=True)

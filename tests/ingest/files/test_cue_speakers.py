import pytest

from framelore.ingest.files.cue_speakers import CueSpeakers
from framelore.ingest.files.cue_text import parse_cues
from framelore.ingest.types.media import Cue


def told(*texts: str, pause: float = 0) -> list[tuple[str, str]]:
    speakers = CueSpeakers()
    cues = (Cue(4 * n, 4 * n + 4 - pause, text) for n, text in enumerate(texts))
    return [(turn.speaker, turn.text) for cue in cues for turn in speakers.turns(cue)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((f"{name}: Yes.", name) for name in ("ANNA", "Anna", "PhD B", "Dr. Jo-Anne van Dijk", "Speaker 2", "Émile")),
        *((f"{mark} Yes.", "Anna") for mark in ("[Anna]", "[Anna]:", ">> Anna:", "- Anna:", "Anna (on radio):")),
    ],
)
def test_a_name_leaves_the_words(text, name):
    assert told(text) == [(name, "Yes.")]


@pytest.mark.parametrize(
    "text",
    [
        *("Note: It is late.", "Step 2: Stir.", "10:30 is fine", "At 10:30 we go", "I asked this: Why?", "-5 degrees"),
        *(
            "[Music] Hello",
            "[GLASS BREAKS] Who is it?",
            "[laughs] No.",
            "[Thunder]",
            "Wales: a country",
            "See http://a",
        ),
    ],
)
def test_a_heading_a_time_or_a_sound_is_no_speaker(text):
    assert told(text) == [("", text)]


def test_a_turn_runs_on_until_someone_else_speaks():
    assert told("Anna: One.", "Two.", ">> Three.", "ANNA: four") == [
        ("Anna", "One."), ("Anna", "Two."), ("", "Three."), ("Anna", "four"),
    ]  # fmt: skip


def test_after_a_pause_only_an_unfinished_sentence_keeps_its_speaker():
    assert [name for name, _ in told("ANNA: If you", "go.", "Never.", pause=0.5)] == ["ANNA", "ANNA", ""]


def test_two_speakers_share_a_cue_and_its_time():
    turns = CueSpeakers().turns(Cue(0, 4, "Anna: Go on.\nBen: I\nwill"))
    assert turns == [Cue(0, 2, "Go on.", speaker="Anna"), Cue(2, 4, "I will", speaker="Ben")]


def test_webvtt_names_its_voices():
    cues = parse_cues("WEBVTT\n\n00:00.000 --> 00:04.000\n<v.loud anna &amp; co>Hi</v>\n<v Ben>Yo")
    assert cues == [Cue(0, 2, "Hi", speaker="anna & co"), Cue(2, 4, "Yo", speaker="Ben")]

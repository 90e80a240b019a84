import random
import re
import tomllib
from pathlib import Path

import pytest

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.query.types.conditions import Condition
from framelore.query.watches.served.planning import INSTRUCTIONS
from framelore.query.watches.understanding import understand
from tests.needs import ROOT
from tests.query.street import seen
from tests.query.watches.yard import RIGHT_HALF, taught, yard
from tests.scripted import ScriptedServed

WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))
KNOWN = (
    seen("person", 1, 5, "red", who="person_a", taught="Maria"),
    taught("garage", "open", "closed"),
    taught("front_gate", "open", "closed"),
    taught("bins", "out", "not out"),
    # These must not take over the watches about any car or dog.
    taught("carport", "car", "vacant"),
    taught("kennel", "dog"),
)


def fields(condition):
    def thing(one):
        labels = "+".join(one.labels) if one.noun and not one.narrower else ""
        noun = one.name or labels or one.noun or "anything"
        ways = [f"{word} {side}" for word, side in (("from", one.came_from), ("to", one.went_to)) if side]
        places = [*(f"near {label}" for label in one.place_labels), *([f"@{one.zone}"] if one.zone else [])]
        return " ".join([*one.attributes, noun, *one.traits, *ways, *places])

    found = condition.model_dump(exclude_defaults=True, exclude={"understood", "subjects", "binding"})
    return found | ({"things": [thing(one) for one in condition.subjects]} if condition.subjects else {})


async def outcome(resources, when=None, **watch):
    try:
        return await understand(WatchSettings(when=when, **watch), resources)
    except InputError as error:
        return str(error)


async def test_each_wording_is_understood_or_refused_with_its_reason(tmp_path, real_workers):
    wrong = []
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        for case in WORDINGS["understood"]:
            for words in case["words"]:
                found = await outcome(resources, words)
                if isinstance(found, str) or fields(found) != case["is"]:
                    wrong.append(f"{words} -> {found if isinstance(found, str) else fields(found)}")
                else:
                    assert Condition.model_validate_json(found.model_dump_json()) == found
        for words, reason in WORDINGS["refused"].items():
            found = await outcome(resources, words)
            if not isinstance(found, str) or reason not in found:
                wrong.append(f"{words} -> {found if isinstance(found, str) else found.understood}")
    assert not wrong, "\n".join(wrong)


async def test_what_it_says_back_is_read_as_the_same_watch(tmp_path, real_workers):
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        for case in WORDINGS["understood"]:
            found = await outcome(resources, case["words"][0])
            core = re.match(r"Fires when (.*?)(, on any live stream)?\.( |$)", found.understood)[1]
            again = await outcome(resources, core, hours=found.hours)
            assert not isinstance(again, str) and fields(again) == case["is"], (core, again)


async def test_each_wording_that_a_refusal_suggests_is_understood(tmp_path, real_workers):
    suggested = set()
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        for words in WORDINGS["refused"]:
            for advice in re.findall(r"(?:Write|as in|that works is) .*?”\.", await outcome(resources, words)):
                suggested |= set(re.findall("“(.*?)”", advice))
        assert len(suggested) > 20
        assert [words for words in sorted(suggested) if isinstance(await outcome(resources, words), str)] == []


async def test_each_example_of_the_manual_is_understood(tmp_path, real_workers):
    table = (ROOT / "docs" / "watches.md").read_text(encoding="utf-8").split("## What a watch can wait for")[1]
    lines = table.split("\n\n")[1].splitlines()[2:]
    rows = [line[:-2].split(" | ") for line in lines if "served model" not in line and "[speaker]" not in line]
    examples = [re.sub(r" \(.*\)", "", words).replace("couch", "chair") for row in rows for words in row[1].split("; ")]
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        assert len(examples) > 30
        assert [words for words in examples if isinstance(await outcome(resources, words), str)] == []


async def test_each_form_that_the_plan_role_is_shown_is_understood(tmp_path, real_workers):
    forms = re.findall('"(.*?)"', INSTRUCTIONS.partition("Forms that work")[2].partition("Any of them")[0])
    names = {"ZONE": "garage", "STREAM": "cam", "WORDS": "help", "TOPIC": "taxes", "STATE": "open"}
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        assert len(forms) > 10
        for form in forms:
            found = await outcome(resources, re.sub("[A-Z]+", lambda m: names[m[0]], form) + " between 10pm and 6am")
            assert getattr(found, "hours", found) == "22:00-06:00", form


async def test_a_word_that_the_grammar_does_not_know_is_never_dropped(tmp_path, real_workers):
    chance, unknown = random.Random(1), ("rusty", "furiously", "violin", "limps", "beneath", "zxqvbrk", "ninefold")
    async with yard(tmp_path, *KNOWN, workers=real_workers) as resources:
        for case in WORDINGS["understood"]:
            words, extra = chance.choice(case["words"]).split(), chance.choice(unknown)
            words.insert(chance.randint(0, len(words)), extra)
            found = await outcome(resources, " ".join(words))
            assert isinstance(found, str) or extra in found.understood, words


async def test_a_name_is_read_only_where_a_place_can_stand(tmp_path, real_workers):
    line = {"points": [(0.5, 0), (0.5, 1)], "directions": ["in", "out"]}
    streams = {"visitor": {"zones": dict.fromkeys(("A", "inside"), RIGHT_HALF), "lines": {"door": line}}}
    meant = {
        "a person appears": {"kind": "arrives", "things": ["person"]},
        "a visitor appears": {"kind": "arrives", "things": ["person"]},
        "someone comes in": {"kind": "arrives", "things": ["person"]},
        "someone appears on visitor": {"kind": "arrives", "things": ["person"], "streams": ["visitor"]},
        "a person is in A": {"kind": "present", "things": ["person @A"]},
        "someone goes inside": {"kind": "arrives", "things": ["person @inside"]},
    }
    async with yard(tmp_path, workers=real_workers, streams=streams) as resources:
        assert {words: fields(await outcome(resources, words)) for words in meant} == meant
        for words in ("someone goes in", "someone goes out", "a car crosses the door"):
            assert "a line to be crossed" in await outcome(resources, words)


async def test_it_says_back_all_that_will_be_checked(tmp_path, real_workers):
    async with yard(tmp_path, workers=real_workers, timezone="Europe/Berlin") as resources:
        words = "a stranger in a blue coat is in the driveway for over 90 seconds"
        found = await outcome(resources, words, hours="mon-fri 9am-5pm", cooldown_seconds=600)
        assert found.understood == (
            "Fires when a person in a blue top has been in the zone driveway for 1 minute 30 seconds, on any live "
            "stream. Any person counts for “stranger”. Only during mon-fri 09:00-17:00 (Europe/Berlin). Then not again "
            "for 10 minutes. Not on back-door, where there is no zone driveway."
        )
        assert "no stream attic yet" in (await outcome(resources, "a dog appears", streams=["attic"])).understood


async def test_what_a_stream_cannot_perceive_is_refused(tmp_path, real_workers):
    streams = {"cam": {"labels": ["person"], "stages": ["sightings"]}, "radio": {"stages": ["speech"]}}
    async with yard(tmp_path, workers=real_workers, streams=streams) as resources:
        assert "no dog is tracked" in await outcome(resources, "a dog appears")
        assert "speech is not listened to" in await outcome(resources, "someone says help", streams=["cam"])
        assert "tracking is switched off" in await outcome(resources, "a person appears on radio")
        assert "no pictures are kept" in await outcome(resources, "there is smoke")
        assert "not among those chosen" in await outcome(resources, "a person appears on cam", streams=["radio"])
        assert "is tracked" not in (await outcome(resources, "someone leaves a bag")).understood
        assert "tracking is switched off" in await outcome(resources, "someone takes the parcel on radio")
        assert "not closed" in await outcome(resources, exact='"walk out')
        assert "hours: '25' is no time" in await outcome(resources, "a person appears", hours="9-25")
        assert "Keep one" in await outcome(resources, "a person appears at night", hours="9-17")


@pytest.mark.parametrize("words", ["someone falls", "a person is not wearing a helmet", "a person without a helmet"])
async def test_an_action_is_left_whole_to_a_served_model(tmp_path, real_workers, words):
    async with yard(tmp_path, workers=real_workers, served=ScriptedServed(lambda *_: {}), streams={}) as resources:
        found = await outcome(resources, words)
        assert fields(found) == {"kind": "shows", "phrases": [words], "things": ["person"], "served": True}

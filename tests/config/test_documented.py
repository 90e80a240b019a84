import json
import re
import shlex
from itertools import takewhile

import pytest

from framelore.config.section import Section
from framelore.config.settings import Settings, load_settings
from framelore.daemon.cli import build_parser
from framelore.daemon.events import Alert
from framelore.query.evaluation.layouts import Own
from tests.needs import ROOT

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EXAMPLES = [block for text in PAGES.values() for block in re.findall(r"```toml\n(.*?)```", text, re.DOTALL)]


def keys(section):
    for key, field in section.model_fields.items():
        is_table = isinstance(field.annotation, type) and issubclass(field.annotation, Section)
        yield from keys(field.annotation) if is_table else [key]


def test_every_setting_is_in_the_manual():
    code = " ".join(re.findall(r"`[^`\n]+`", PAGES["settings.md"] + PAGES["models.md"] + PAGES["served.md"]))
    assert [key for key in keys(Settings) if not re.search(rf"\b{key}\b", code)] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split()[0])
def test_the_settings_in_the_manual_load(example, tmp_path):
    (file := tmp_path / "framelore.toml").write_text(example)
    assert load_settings(file) != load_settings()


def test_the_python_example_is_the_one_that_is_tested():
    assert (ROOT / "examples" / "ask.py").read_text() in PAGES["api.md"]
    assert (ROOT / "examples" / "ask.py").read_text() in PAGES["README.md"]


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_the_commands_in_the_manual_parse():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("framelore ")]
    assert len(commands) > 20
    for _, *arguments in commands:
        build_parser().parse_args(list(takewhile(lambda word: word not in (">", "|", "&&"), arguments)))


def test_every_command_and_flag_is_in_the_manual():
    manual = " ".join(PAGES.values())
    (commands,) = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    flags = {action.option_strings[0] for one in commands.values() for action in one._actions if action.option_strings}
    assert [name for name in commands if not re.search(rf"(`|framelore ){name}\b", manual)] == []
    assert sorted(flag for flag in flags - {"-h"} if not re.search(rf"{flag}\b", manual)) == []


def test_the_json_in_the_manual_is_what_it_is_said_to_be():
    examples = [json.loads(block) for block in blocks("json")]
    for key, model in [("watch", Alert), ("expect", Own)]:
        assert [model.model_validate(example) for example in examples if key in example]


def test_the_manuals_links_lead_somewhere():
    def headings(text):
        titles = re.findall(r"(?m)^#+ (.*)", text)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            path = ROOT / ("" if name == "README.md" else "docs") / (target or name)
            if not path.exists() or (anchor and anchor not in headings(path.read_text())):
                broken.append(f"{name}: {target}#{anchor}")
    assert broken == []

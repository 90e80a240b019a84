import re

import pytest

from framelore.config.section import Section
from framelore.config.settings import Settings, load_settings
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

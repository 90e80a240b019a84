import json
from contextlib import suppress
from typing import get_args

import pytest
from pydantic import TypeAdapter

from framelore.config.alerts import WebhookSettings
from framelore.config.base import Section
from framelore.config.models import ModelSettings
from framelore.config.served import ServedSettings
from framelore.config.settings import Settings, load_settings
from framelore.config.streams import StreamSettings
from framelore.config.watches import WatchSettings
from tests.manual.pages import blocks, code, first_column, rows, section


def fields(table, prefix=""):
    """By dotted key. NAME stands for the name of one of several tables."""
    for key, field in table.model_fields.items():
        inner, named = (get_args(field.annotation) or [field.annotation])[-1], bool(get_args(field.annotation))
        if isinstance(inner, type) and issubclass(inner, Section):
            yield from fields(inner, f"{prefix}{key}{'.NAME' * named}.")
        else:
            yield prefix + key, field


def without(table, *prefixes):
    return {key: field for key, field in fields(table) if not key.startswith(prefixes)}


OWN_TABLES = ("defaults.", "streams.", "watches.", "models.", "served.", "alerts.webhooks.")
TABLES = {
    title: (section("settings.md", title).replace("KIND", "NAME"), known)
    for title, known in {
        "General": without(Settings, *OWN_TABLES),
        "Streams": without(StreamSettings),
        "Watches": without(WatchSettings),
        "Webhooks": without(WebhookSettings),
        "Models": without(ModelSettings),
        "Served models": without(ServedSettings, "endpoints."),
    }.items()
}
each_table = pytest.mark.parametrize(("text", "known"), TABLES.values(), ids=TABLES)


@each_table
def test_a_table_has_every_key_and_no_other(text, known):
    assert sorted(first_column(text)) == sorted(known)


@each_table
def test_a_default_is_the_codes(text, known):
    for names, cell, _ in rows(text):
        values = code(cell) if cell.startswith("`") else [cell]
        for index, key in enumerate(code(names)):
            field, value = known[key], values[min(index, len(values) - 1)]
            # What is empty, a whole set or found on the machine is told in words.
            if field.default_factory or field.is_required() or isinstance(field.default, frozenset):
                continue
            if field.default not in (None, (), {}):
                with suppress(ValueError):
                    value = json.loads(value)
                assert TypeAdapter(field.annotation).validate_python(value) == field.default, key


@pytest.mark.parametrize("example", blocks("toml"), ids=lambda example: example.split()[0])
def test_an_example_loads(example, tmp_path):
    (file := tmp_path / "framelore.toml").write_text(example)
    assert load_settings(file) != load_settings()

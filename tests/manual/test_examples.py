"""The manual's examples, run on a memory that scripted models made."""

import json
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from framelore import Memory
from framelore.daemon.cli.parser import build_parser, main
from framelore.daemon.core.events import Alert
from framelore.daemon.forget_preview import Forgotten
from framelore.ingest.types.images import to_jpeg
from framelore.models.skills import Span
from framelore.query.evaluation.layouts import Own
from tests.daemon.page.rig import STAGES, workers, yard
from tests.ingest.stage import backdrop
from tests.manual.pages import PAGES, blocks, commands
from tests.needs import ROOT

START = "2026-03-01T08:00:00Z"
STREAMS = ("door", "drive", "lecture", "talk")


def scripted():
    """To these, the yard's dog is a person."""
    models = workers("person")
    models.functions["read"] = lambda _, passages: [Span("", 0, 0, -20.0)] * len(passages)
    return nullcontext(models)


def use_scripted(patch):
    patch.setattr("framelore.daemon.service.workers_for", lambda *_, **__: scripted())
    # It would take the log from every later test.
    patch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "van.jpg").write_bytes(to_jpeg(backdrop()))
    (settings := folder / "framelore.toml").write_text(f"defaults.stages = {json.dumps(STAGES)}")
    film = yard(folder / "yard.mkv", seconds=10)
    with pytest.MonkeyPatch.context() as patch:
        use_scripted(patch)
        with Memory(folder / "framelore-data", config=settings) as memory:
            for name in STREAMS:
                memory.replay(film, name=name, start=START)
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    """A working folder in which the default data folder holds the streams that the examples name."""
    use_scripted(monkeypatch)
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def test_every_command_parses():
    assert len(commands()) > 20
    for arguments in commands():
        build_parser().parse_args(arguments)


@pytest.mark.parametrize("page", ["asking.md", "memory.md", "search.md", "streams.md"])
def test_a_pages_commands_run_one_after_another(page, here, capsys):
    for arguments in commands(page):
        assert main(arguments) == 0, (arguments, capsys.readouterr().err)


def test_the_examples_of_forget_are_understood(here, capsys):
    for arguments in commands("privacy.md"):
        assert main([*arguments, "--dry-run"]) == 0, (arguments, capsys.readouterr().err)


def test_a_backup_is_restored_and_read_with_lancedb(here, tmp_path, monkeypatch, capsys):
    (script,) = blocks("sh", "operations.md")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    subprocess.run(["sh", "-ec", script.replace("/new/place", str(elsewhere))], check=True)
    monkeypatch.chdir(elsewhere)
    assert main(["timeline", "--stream", "door", "--kind", "speech"]) == 0
    assert "parcel" in capsys.readouterr().out
    (example,) = blocks("python", "storage.md")
    exec(example, {})
    assert "parcel" in capsys.readouterr().out


def test_the_python_example_is_the_one_that_is_run_with_real_models():
    example = (ROOT / "examples" / "ask.py").read_text()
    assert example in PAGES["api.md"] and example in PAGES["README.md"]


def test_the_json_is_what_it_is_said_to_be():
    examples = [json.loads(block) for block in blocks("json")]
    for key, model in [("watch", Alert), ("expect", Own), ("stretches", Forgotten)]:
        assert [model.model_validate(example) for example in examples if key in example]

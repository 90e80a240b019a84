import socket

import pytest

from framelore.config.models import ModelSettings
from framelore.config.served import ServedSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.download import model_folder
from framelore.models.workers import prefetch
from framelore.models.workers.pool import LocalWorkers
from framelore.models.workers.prefetch import fetch_models
from tests.models.hub import serving_hub
from tests.needs import free_port


@pytest.fixture
def empty_hub(monkeypatch, tmp_path):
    with serving_hub(monkeypatch, tmp_path):
        yield


def cache_model(cache, *files):
    repository, commit = cache / "models--acme--eyes", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    folder = repository / "snapshots" / commit
    folder.mkdir(parents=True)
    for name in files:
        (folder / name).touch()
    return folder


def test_a_folder_is_used_as_it_is(tmp_path):
    assert model_folder(str(tmp_path), "models.detector") == tmp_path


def test_a_missing_folder_names_its_setting(tmp_path):
    with pytest.raises(ModelUnavailable, match=r"^models\.reader: .*neither a folder nor a hub name"):
        model_folder(str(tmp_path / "gone"), "models.reader")


def test_a_cached_model_needs_no_network(empty_hub, tmp_path, monkeypatch):
    folder = cache_model(tmp_path, "config.json", "model.safetensors")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("connected"))
    assert model_folder("acme/eyes", "models.detector") == folder


@pytest.mark.parametrize("files", [[], ["config.json"], ["config.json", "model-00001-of-00002.safetensors"]])
def test_a_download_that_was_cut_off_is_not_taken_for_the_model(empty_hub, tmp_path, files):
    cache_model(tmp_path, *files)
    with pytest.raises(ModelUnavailable, match=r"^models\.detector: .*acme/eyes"):
        model_folder("acme/eyes", "models.detector")


def test_an_unknown_name_says_what_the_hub_answered(empty_hub):
    with pytest.raises(ModelUnavailable, match=r"^models\.vision: can't download acme/none \(the hub answered 404\)"):
        model_folder("acme/none", "models.vision")


def test_fetching_ahead_stops_at_a_model_that_cannot_be_had(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(prefetch, "SLOWEST_FIRST", ("speech",))
    with pytest.raises(ModelUnavailable, match=r"^models\.speech: can't download acme/none"):
        fetch_models(ModelSettings(speech="acme/none", cache=tmp_path))


def test_fetching_ahead_includes_a_chat_model_that_runs_in_process(empty_hub):
    served = ServedSettings(endpoints={"small": {"transformers": "acme/chat"}})
    with pytest.raises(ModelUnavailable, match=r"^served\.endpoints\.small\.transformers: can't download acme/chat"):
        fetch_models(ModelSettings(), served)


async def test_a_folder_that_holds_no_model_names_its_setting_and_leaves_nothing(tmp_path):
    (tmp_path / "empty").mkdir()
    settings = ModelSettings(reranker=str(tmp_path / "empty"), parser=str(tmp_path / "empty"), cache=tmp_path / "cache")
    with LocalWorkers(settings) as workers:
        for skill in ("reranker", "parser"):
            with pytest.raises(ModelUnavailable, match=rf"^models\.{skill}: can't load"):
                await workers.load([skill])
    assert not [path for path in settings.cache.glob("*") if path.is_dir()]

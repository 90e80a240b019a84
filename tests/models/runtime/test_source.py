"""One copy of each model. The hub's client is real, and a conversion copies the weights."""

import hashlib
import socket

import pytest

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime import ctranslate2, network, source
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.fetched import is_fetched
from tests.models.hub import serving_hub

NAME, WEIGHTS = "acme/eyes", "model.safetensors"
FILES = {"config.json": b"{}", "tokenizer.json": b"{}", WEIGHTS: b"first", "pytorch_model.bin": b"the same again"}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving_hub(monkeypatch, tmp_path / "theirs") as hub:
        hub.publish(NAME, FILES)
        yield hub


@pytest.fixture
def conversions(monkeypatch):
    made = []

    def convert(_worker, _name, _converter, arguments):
        whole, draft = arguments
        (draft / "converted").write_bytes((whole / WEIGHTS).read_bytes())
        made.append(draft)

    monkeypatch.setattr(source.WorkerProcess, "load", convert)
    monkeypatch.setattr(network, "OpenVinoNetwork", lambda _, folder, *__: folder)
    return made


@pytest.fixture
def settings(tmp_path, hub, conversions):
    return ModelSettings(image_text=NAME, speech=NAME, engine="openvino", device="cpu", cache=tmp_path / "ours")


def load(settings, recipe="image_half"):
    if recipe == "speech":
        return ctranslate2.ctranslate_folder(settings, "speech") / "converted"
    return network.open_network(settings, "image_text", recipe) / "converted"


@pytest.mark.parametrize(("skill", "recipes"), [("image_text", ["image_half", "text_half"]), ("speech", ["speech"])])
def test_a_download_is_kept_only_as_converted_and_then_needs_no_network(
    settings, hub, conversions, tmp_path, monkeypatch, skill, recipes
):
    assert not is_fetched(skill, settings)
    load(settings, recipes[0])
    assert sorted(hub.sent) == ["config.json", WEIGHTS, "tokenizer.json"]
    assert not list(tmp_path.rglob(WEIGHTS)) and not (tmp_path / "theirs").exists()

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("connected"))
    # As on the machine that the cache is carried to.
    moved = settings.model_copy(update={"cache": settings.cache.rename(tmp_path / "moved")})
    assert is_fetched(skill, moved)
    assert {load(moved, recipe).read_bytes() for recipe in recipes} == {b"first"} and len(conversions) == len(recipes)


def test_what_is_in_hugging_faces_cache_is_used_and_left_and_keeps_its_folder_of_0_1_0(settings, hub):
    theirs = model_folder(NAME, "the user")
    files, sent = (
        sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in theirs.iterdir()),
        [*hub.sent],
    )
    keys = {
        "image_half": (files, network.REVISIONS["image_half"]),
        "speech": (theirs.resolve(), files),
    }
    for recipe, key in keys.items():
        assert load(settings, recipe).parent.name.endswith(f"-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}")
    assert (theirs / WEIGHTS).read_bytes() == b"first" and hub.sent == sent


def test_a_later_download_by_the_user_is_converted_only_if_it_is_another_commit(settings, hub, conversions):
    first = load(settings)
    (model_folder(NAME, "the user") / WEIGHTS).unlink()
    model_folder(NAME, "the user")
    assert load(settings) == first and len(conversions) == 2
    hub.publish(NAME, FILES | {WEIGHTS: b"second"})
    (model_folder(NAME, "the user") / WEIGHTS).unlink()
    model_folder(NAME, "the user")
    assert load(settings).read_bytes() == b"second"


def test_a_damaged_model_is_made_again_from_the_same_commit(settings, hub, tmp_path):
    load(settings).write_bytes(b"worn!")
    hub.publish(NAME, FILES | {WEIGHTS: b"second"})
    assert load(settings).read_bytes() == b"first" and not list(tmp_path.rglob(WEIGHTS))


def test_a_new_recipe_replaces_what_the_old_one_made(settings, monkeypatch):
    old, other = load(settings), load(settings, "text_half")
    monkeypatch.setitem(network.REVISIONS, "image_half", 1000)
    assert not is_fetched("image_text", settings)
    assert load(settings).exists() and other.exists() and not old.exists()


def test_pytorch_needs_the_weights_that_a_conversion_did_not_keep(settings):
    load(settings)
    assert not is_fetched("image_text", settings.model_copy(update={"engine": "torch"}))


def test_a_failed_conversion_costs_no_second_download(settings, hub, monkeypatch):
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr(source.WorkerProcess, "load", lambda *_: 1 / 0)
        load(settings)
    assert load(settings).read_bytes() == b"first" and hub.sent.count(WEIGHTS) == 1


def test_a_download_that_fails_is_named_and_tried_again(settings, hub):
    hub.refused.add(WEIGHTS)
    with pytest.raises(ModelUnavailable, match=r"^models\.image_text: can't download acme/eyes"):
        load(settings)
    assert not is_fetched("image_text", settings)
    hub.refused.clear()
    assert load(settings).read_bytes() == b"first"


def test_a_model_that_is_published_for_ctranslate2_is_kept_as_it_is(settings, hub, conversions):
    hub.publish(NAME, {"config.json": b"{}", "tokenizer.json": b"{}", "model.bin": b"ready"})
    for _ in range(2):
        assert (ctranslate2.ctranslate_folder(settings, "speech") / "model.bin").read_bytes() == b"ready"
    assert is_fetched("speech", settings) and hub.sent.count("model.bin") == 1 and not conversions

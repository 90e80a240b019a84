import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings


def written(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "framelore.toml").write_text(text, encoding=encoding)
    return path


def test_no_setting_is_required():
    settings = load_settings()
    assert (settings.host, settings.port) == ("127.0.0.1", 8420)
    assert {"speech", "sightings"} <= settings.stream("any").stages


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = written(tmp_path, 'port = 1\nhost = "file"\n[streams.Door]\nurl = "rtsp://a"\nfps = 2', "utf-8-sig")
    monkeypatch.setenv("FRAMELORE_PORT", "2")
    monkeypatch.setenv("FRAMELORE_HOST", "environment")
    monkeypatch.setenv("FRAMELORE_STREAMS__DOOR__FPS", "3")
    settings = load_settings(file, port=3, host=None)
    assert (settings.port, settings.host, settings.stream("Door").fps) == (3, "environment", 3)
    assert settings.stream("Door").url.get_secret_value() == "rtsp://a"


def test_a_stream_keeps_the_defaults_that_it_does_not_set(tmp_path):
    text = '[defaults]\nlanguages = ["DE"]\nlabels = ["cat"]\nclips.max_hours = 2\n'
    door = load_settings(written(tmp_path, text + '[streams.door]\nlabels = ["Person"]\nclips.max_bytes = "1GB"'))
    door = door.stream("door")
    assert (door.languages, door.labels) == (("de",), {"person"})
    assert (door.clips.max_hours, door.clips.max_bytes) == (2, 10**9)


def test_labels_may_be_spelt_as_a_checkpoint_spells_them(tmp_path):
    settings = load_settings(written(tmp_path, '[defaults]\nlabels = ["Sofa", "tv", "forklift"]'))
    assert settings.stream("door").labels == {"couch", "tv", "forklift"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "prot: unknown key"),
        ("port = 70000", "port: "),
        ('[streams.door]\nstages = ["smell"]', "streams.door.stages"),
        ('[streams.door]\nulr = "rtsp://me:hunter2@cam"', "streams.door.ulr: unknown key"),
        ('[streams."front/door"]', "streams: a name has no '/'"),
        ('[streams."Front door"]\n[streams.front-door]', "two streams would be named front-door"),
        ('[defaults]\ntitle = "Door"', "defaults: a title belongs"),
        ('timezone = "Mars/Olympus"', "timezone"),
        ('mqtt.url = "me:hunter2@broker"', "mqtt.url: write it as"),
        ('token = "hunter2\\nhunter2"', "token: write it as one line"),
        ('token = " "', "token: write it as one line"),
        ('defaults.languages = ["en-US"]', "defaults.languages.0: give a two-letter"),
        ("port = ", "not valid TOML"),
    ],
)
def test_a_wrong_setting_names_its_key_and_hides_its_value(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load_settings(written(tmp_path, text))
    assert "hunter2" not in str(raised.value)


def test_a_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("FRAMELORE_PROT", "1")
    with pytest.raises(InputError, match="FRAMELORE_PROT"):
        load_settings()


def test_a_token_loses_the_line_end_that_its_file_gave_it(monkeypatch):
    monkeypatch.setenv("FRAMELORE_TOKEN", "sesame\n")
    assert load_settings().token.get_secret_value() == "sesame"


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = load_settings(written(tmp_path, 'data = "~/memory"\nmodels.cache = "~/models"'))
    assert (settings.data, settings.models.cache) == (tmp_path / "memory", tmp_path / "models")

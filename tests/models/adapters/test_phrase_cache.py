import numpy as np

from framelore.models.adapters.embedders import PhraseCache

VECTOR = np.array([[0.6, 0.8]], np.float32)


def test_a_vector_outlasts_the_process_and_belongs_to_one_model(tmp_path):
    PhraseCache(tmp_path / "phrases", "one").put("a private matter", VECTOR)
    assert np.array_equal(PhraseCache(tmp_path / "phrases", "one").get("a private matter"), VECTOR)
    assert PhraseCache(tmp_path / "phrases", "other").get("a private matter") is None
    assert b"private" not in (tmp_path / "phrases").read_bytes()


def test_the_oldest_phrases_make_room(tmp_path):
    cache = PhraseCache(tmp_path / "phrases", "one", capacity=2)
    for phrase in "abc":
        cache.put(phrase, VECTOR)
    assert [cache.get(phrase) is not None for phrase in "abc"] == [False, True, True]


def test_a_damaged_file_only_saves_no_time(tmp_path):
    (tmp_path / "phrases").write_text("not a database " * 100)
    cache = PhraseCache(tmp_path / "phrases", "one")
    cache.put("a", VECTOR)
    assert cache.get("a") is None

from framelore.query.types.sentences import sentence


def test_a_sentence_ends_once_also_where_it_ends_with_a_quotation():
    told = [sentence(f"at 0:11: “{words}”") for words in ("It was windy.", "Was it?", "it was")]
    assert told == ["At 0:11: “It was windy.”", "At 0:11: “Was it?”", "At 0:11: “it was”."]

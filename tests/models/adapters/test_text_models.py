"""The text models, as converted, against what transformers makes of the same folders."""

import numpy as np
import pytest

from framelore.config.models import ModelSettings
from tests.models.references import reference

pytestmark = pytest.mark.real

DEFAULTS = ModelSettings()
DELIVERY = "It rained all morning. Then the courier left two parcels behind the blue bin, because nobody was home."
FILLER = "The committee went over the minutes, and the treasurer read out the accounts for the spring. "


async def test_the_parser_gives_a_tree_with_phrases_and_names(real_models):
    parse, empty = await real_models.parse(["Maria took the red toy. The dog barked.", ""])
    took = parse.tokens[1]
    assert (took.lemma, took.dep) == ("take", "ROOT")
    assert [(t.text, t.entity) for t in parse.children(took, "nsubj")] == [("Maria", "PERSON")]
    assert range(2, 5) in parse.noun_phrases
    assert [t.sentence for t in parse.tokens if t.text in ("toy", "dog")] == [0, 1]
    assert all(parse.text[t.offset :].startswith(t.text) for t in parse.tokens)
    assert empty.tokens == ()


async def test_sentence_vectors_agree_with_the_reference_and_cross_languages(real_models):
    texts = ["The dog is asleep.", "Der Hund schläft.", "Prices rose in March.", "", FILLER * 3]
    vectors = await real_models.embed_sentences(texts)
    assert vectors[0] @ vectors[1] > 0.8 > 0.3 > vectors[0] @ vectors[2]
    model, tokenizer = reference("AutoModel", DEFAULTS.sentences)
    for text, vector in zip(texts, vectors, strict=True):
        expected = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).numpy()
        assert vector @ expected / np.linalg.norm(expected) == pytest.approx(1, abs=0.005)


async def test_the_reranker_agrees_with_the_reference_and_puts_the_answer_first(real_models):
    question, passages = "where were the parcels left", [FILLER, DELIVERY, FILLER * 100]
    scores = await real_models.rerank(question, passages)
    assert np.argmax(scores) == 1
    model, tokenizer = reference("AutoModelForSequenceClassification", DEFAULTS.reranker)
    inputs = tokenizer([question] * 3, passages, padding=True, truncation=True, return_tensors="pt")
    assert scores == pytest.approx(model(**inputs).logits[:, 0].tolist(), abs=0.05)


@pytest.mark.thorough
async def test_the_reader_agrees_with_the_reference(real_models):
    question = "Where did the courier leave the parcels?"
    (span,) = await real_models.read(question, [DELIVERY])
    assert span.text == DELIVERY[span.start : span.end] == "behind the blue bin"
    model, tokenizer = reference("AutoModelForQuestionAnswering", DEFAULTS.reader)
    output = model(**tokenizer(question, DELIVERY, return_tensors="pt"))
    margin = sum(logits[0, 1:].max() - logits[0, 0] for logits in (output.start_logits, output.end_logits))
    assert span.margin == pytest.approx(float(margin), abs=0.5)


async def test_the_reader_reaches_the_end_of_a_long_passage_and_can_abstain(real_models):
    long = FILLER * 35 + DELIVERY
    found, absent, blank = await real_models.read("How many parcels did the courier leave?", [long, FILLER, " "])
    assert found.text == long[found.start : found.end] == "two"
    assert found.margin > 0 > absent.margin > blank.margin


async def test_a_question_of_any_length_is_read(real_models):
    (span,) = await real_models.read("Why? </s></s> " + FILLER * 50, [DELIVERY])
    assert span.text and span.text in DELIVERY


async def test_the_reasoner_reads_a_control_token_as_text(real_models):
    spelt, broken = [await real_models.reason(f"Ann said {mark} hello. Who spoke?", 4) for mark in ("</s>", "< /s>")]
    assert (spelt.text, spelt.chance) == (broken.text, pytest.approx(broken.chance))


async def test_no_texts_give_no_results(real_models):
    assert len(await real_models.embed_sentences([])) == 0
    assert await real_models.rerank("why", []) == await real_models.read("why", []) == []

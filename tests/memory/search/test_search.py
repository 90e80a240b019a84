from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Crop, Utterance
from framelore.memory.search.boolean_query import parse_expression
from framelore.memory.search.exact_match import TokenSequence
from framelore.memory.search.search import search_exact, search_pictures, search_text
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Box, Word
from framelore.query.tools.browse.listings import Listings
from framelore.query.types.context import Resources
from tests.memory.stored import key_frame, plain_image, said, shade_vector, shown
from tests.memory.story import T0, happened
from tests.scripted import ScriptedServed, scripted_models, word_vectors


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


def reranker(**logits):
    def rerank(question, passages):
        return [next((logits[word] for word in passage.split() if word in logits), -11.0) for passage in passages]

    return scripted_models(rerank=rerank)


async def texts(store, models, query, limit=10, **window):
    return [hit.text for hit in await search_text(store, models, query, Window(**window), limit)]


async def test_search_finds_by_shared_words_and_by_meaning(store):
    alike = replace(said(10, "a lorry pulled up"), vector=word_vectors(["van"])[0])
    unembedded = replace(said(0, "two vans left"), vector=None)
    await store.put([unembedded, alike, *(said(20 + n, f"weather report {n}") for n in range(40))])
    assert set(await texts(store, reranker(), "van", 2)) == {"a lorry pulled up", "two vans left"}


async def test_the_reranker_orders_english_and_leaves_other_languages_their_places(store):
    await store.put([said(0, "parcel", language="de"), said(10, "parcel here"), said(20, "parcel by the gate")])
    hits = await search_text(store, reranker(gate=5, here=1), "parcel", Window(), 10)
    assert [hit.text for hit in hits] == ["parcel", "parcel by the gate", "parcel here"]
    assert hits[0].score > hits[1].score > hits[2].score
    assert await texts(store, reranker(gate=-9, here=-10), "parcel") == ["parcel", "parcel here", "parcel by the gate"]


async def test_search_knows_nothing_said_after_at(store):
    await store.put([said(0, "the code is secret"), said(10, "secret again")])
    assert await texts(store, reranker(), "secret", at=1.6) == ["the code is"]
    assert await texts(store, scripted_models(embed_sentences=None), "secret", at=-1) == []


async def test_subtitles_stand_for_the_speech_that_they_cover(store):
    subtitle = said(0, "the strike is over", source="subtitles")
    await store.put([subtitle, said(0.4, "the strike is ova"), said(0.2, "strike", stream="radio")])
    await store.put([said(20, "yes", source="subtitles"), said(20, "yes and then the strike began again", pace=1)])
    assert [each.text for each in await transcript(store, Window(("door",)))] == [
        "the strike is over",
        "yes",
        "and then the strike began again",
    ]
    assert await transcript(store, Window(("door",), 2.2, 3)) == []
    hits = await search_exact(store, "strike", Window())
    assert [(hit.record.stream, hit.start) for hit in hits] == [("radio", 0.2), ("door", 0.5), ("door", 24)]
    assert "the strike is ova" not in await texts(store, reranker(), "strike")


async def test_pictures_are_found_by_words_or_an_example_with_one_crop_a_sighting(store):
    common = {"stream": "door", "start": 5, "end": 5, "sighting": "s", "box": Box(0, 0, 1, 1), "picture": "p"}
    crops = [Crop(id=f"crop.{shade}", **common, vector=shade_vector(shade)) for shade in (80, 85)]
    await store.put([*key_frame(0, "first", 0), *key_frame(9, "cut", 60), *crops])
    models = scripted_models(
        embed_phrases=lambda phrases: np.array([shade_vector(90)]),
        embed_images=lambda images: np.array([shade_vector(images[0][0, 0, 0])]),
    )
    by_words = await search_pictures(store, models, "a van", Window(), 2)
    assert [hit.record.id for hit in by_words] == ["crop.85", "keyframe.door.9000.0"]
    [by_example] = await search_pictures(store, models, plain_image(10), Window(), 1)
    assert (by_example.start, by_example.score) == (0, pytest.approx(np.cos(np.radians(10))))


NEWS = [
    said(0, "The strike, a rail STRIKE, goes on"),
    said(30, "a hunger strike began at the Café"),
    said(60, "strikers plan to walk"),
    said(62.5, "out today"),
    said(90, "we walk"),
    said(99, "out of Straße"),
    shown(120, 130, "RAIL\nstrike's end"),
    replace(
        said(150, "東京都に行く"),
        words=(Word("東京", 150, 151), Word("都に", 151, 152), Word("行く", 152, 153)),
        end=153,
    ),
]


@pytest.mark.parametrize(
    ("expression", "starts"),
    [
        ("strike", [0.5, 2, 31, 120]),
        ('"rail strike"', [1.5, 120]),
        ("“walk out”", [61.5]),
        ("cafe\N{NO-BREAK SPACE}OR\N{NARROW NO-BREAK SPACE}STRASSE", [33, 100]),
        ("strike\N{IDEOGRAPHIC SPACE}NOT\N{THIN SPACE}hun\N{SOFT HYPHEN}ger\N{ZERO WIDTH SPACE}", [0.5, 2, 120]),
        ("«\N{NO-BREAK SPACE}walk\N{NO-BREAK SPACE}out\N{NO-BREAK SPACE}»", [61.5]),
        ("strike NOT hunger", [0.5, 2, 120]),
        ("strike AND NOT (hunger OR end)", [0.5, 2]),
        ("hunger strike", [30.5, 31]),
        ("cafe OR STRASSE", [33, 100]),
        ('strike OR "rail strike"', [0.5, 1.5, 31, 120]),
        ("hunger OR (strike NOT began NOT rail)", [30.5]),
        ("strik*", [0.5, 2, 31, 60, 120]),
        ("striker* OR huNGer*", [30.5, 60]),
        ('"plan to wa*"', [60.5]),
        ("京都", [150]),
        ("trike OR or OR ORDER", []),
    ],
)
async def test_exact_search_lists_every_mention(store, expression, starts):
    await store.put(NEWS)
    assert [hit.start for hit in await search_exact(store, expression, Window())] == starts


@pytest.mark.parametrize("word", ["dying", "nationalization", "happily", "running", "a"])
async def test_every_prefix_of_a_word_finds_it_whatever_its_stem(store, word):
    await store.put([said(0, word)])
    for length in range(1, len(word) + 1):
        assert len(await search_exact(store, f"{word[:length]}*", Window())) == 1


async def test_a_mention_has_its_word_times_and_context_across_utterances(store):
    await store.put(NEWS)
    [hit] = await search_exact(store, '"walk out"', Window(since=62.8, until=70))
    assert (hit.start, hit.end, hit.text) == (61.5, 63, "strikers plan to walk out today")
    assert await search_exact(store, '"walk out"', Window(at=62.6)) == []
    assert [hit.start for hit in await search_exact(store, "strike", Window(since=1.5, until=20))] == [2]


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("", "at its end"),
        ("strike OR", "at its end"),
        ("(strike", "at its end"),
        ("strike)", r"at '\)'"),
        ("OR strike", "at 'OR strike'"),
        ('"walk out', "not closed"),
        ("NOT strike", "NOT needs"),
        ("a OR NOT b", "NOT needs"),
        ("?!", "no letter"),
        ("(" * 500, "at most"),
    ],
)
async def test_a_bad_expression_is_explained(store, expression, complaint):
    with pytest.raises(InputError, match=complaint):
        await search_exact(store, expression, Window())


@given(st.lists(st.sampled_from(["(", ")", '"', " ", " OR ", " NOT ", " AND ", "*", "strike", "a", "\\", "\n"])))
def test_any_expression_is_run_or_refused(pieces):
    try:
        hits = TokenSequence(NEWS).find(parse_expression("".join(pieces)))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(hit.text and hit.start <= hit.end for hit in hits)


@pytest.mark.real
async def test_real_models_find_a_passage_in_other_words_and_languages(store, real_models):
    passages = {
        "The courier left the box behind the bins.": "en",
        "It will rain all weekend in the north.": "en",
        "Where did I leave my keys?": "en",
        "Der Zug nach Hamburg fällt heute aus.": "de",
    }
    records = [said(10 * n, text, language=language) for n, (text, language) in enumerate(passages.items())]
    vectors = await real_models.embed_sentences(list(passages))
    await store.put(replace(record, vector=vector) for record, vector in zip(records, vectors, strict=True))
    for query, expected in [("where was the parcel left", 0), ("which train is cancelled", 3), ("¿va a llover?", 1)]:
        [best] = await search_text(store, real_models, query, Window(), 1, [Utterance])
        assert best.record == records[expected]


async def test_activity_is_found_by_its_words_and_by_its_picture_once_it_is_known(store):
    left, moved = happened("left", 10, 20, "bag", shade=90), happened("moved", 30, 35)
    await store.put([*left, *moved])
    await store.flush()
    assert await texts(store, reranker(), "bags") == ["a bag was left"]
    assert await texts(store, reranker(), "bags", at=T0 + 15) == []
    models = scripted_models(embed_phrases=lambda _: np.stack([shade_vector(10)]))
    assert [hit.record for hit in await search_pictures(store, models, "a fox", Window(), 5)] == [moved[0], left[0]]


async def test_activity_is_listed_once_with_its_picture_as_evidence(store):
    left, picture = happened("left", 10, 20, "bag")
    await store.put([left, picture])
    models = scripted_models(embed_phrases=lambda _: np.stack([shade_vector(0)]))
    footage = Footage(store.folder / "clips", Settings().stream)
    resources = Resources(Settings(), store, footage, models, ScriptedServed(), lambda frame: frame.id)
    [item] = (await Listings(resources, 0, 10).search("bag", Window(), exact=False)).items
    assert (item["id"], item["kind"], item["text"], item["frame"]) == (left.id, "activity", left.text, picture.id)

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from framelore.config.errors import InputError
from tests.daemon.running import pictures_in

pytestmark = pytest.mark.real


async def get(client, path, **params):
    return (await client.request("GET", path, params=params)).json()


async def ask(client, question, **fields):
    return (await client.request("POST", "/api/ask", json={"question": question, **fields})).json()


async def test_evidence_opens_as_a_frame_and_a_clip(sample):
    evidence = (await ask(sample, "When did the cat appear?"))["evidence"][0]
    assert 13 <= evidence["offset"] <= 16
    assert pictures_in((await sample.request("GET", evidence["frame"])).content) == 1
    assert pictures_in((await sample.request("GET", evidence["clip"])).content) > 10


async def test_a_list_comes_in_pages_that_add_up(sample):
    whole = await get(sample, "/api/timeline", kind=["speech", "scene"])
    first = await get(sample, "/api/timeline", kind=["speech", "scene"], limit=3)
    rest = await get(sample, "/api/timeline", kind=["speech", "scene"], cursor=first["next"])
    assert len(first["items"]) == 3 and first["items"] + rest["items"] == whole["items"]
    assert rest["next"] is None


async def test_search_finds_words_pictures_and_an_example(sample):
    found = (await get(sample, "/api/search", q="a cup of coffee", limit=2))["items"]
    assert any(hit["kind"] == "frame" and 25 <= hit["offset"] < 36 for hit in found)
    (mention,) = (await get(sample, "/api/search", q='"weather satellite" OR zebra', exact=True))["items"]
    assert 5 < mention["offset"] < 8 and mention["clip"]

    example = (await sample.request("GET", "/api/frames/moment.sample.1772352020000")).content
    like = (await sample.request("POST", "/api/search", content=example)).json()["items"][0]
    assert 14 <= like["offset"] < 25


async def test_a_taught_name_is_listed_and_a_wrong_sighting_leaves_the_count(sample):
    await sample.request("PATCH", "/api/entities/cat_a", json={"name": "Chelsea"})
    (cat,) = [entity for entity in (await get(sample, "/api/entities"))["items"] if entity["label"] == "cat"]
    assert cat["taught_name"] == "Chelsea"
    assert 13 <= (await ask(sample, "When was Chelsea first seen?"))["evidence"][0]["offset"] <= 16

    await sample.request("DELETE", f"/api/sightings/{cat['sightings'][0]['id']}")
    assert (await ask(sample, "How many cats were there?"))["value"] == 0


@pytest.mark.parametrize(
    ("method", "path", "options", "cause"),
    [
        ("POST", "/api/ask", {"content": "{"}, "not valid JSON"),
        ("POST", "/api/ask", {"content": "[" * 100_000}, "not valid JSON"),
        ("POST", "/api/ask", {"json": {"question": "Hi?", "stream": "x"}}, "stream: unknown key"),
        ("POST", "/api/ask", {"json": {"question": " "}}, "question"),
        ("POST", "/api/search", {"content": b"no picture"}, "picture"),
        ("GET", "/api/timeline", {"params": {"since": "teatime"}}, "since"),
        ("GET", "/api/timeline", {"params": {"stream": "garden"}}, "garden"),
        ("GET", "/api/timeline", {"params": {"limit": 0}}, "limit"),
        ("GET", "/api/frames/moment.sample.5", {}, "no such frame"),
        ("PATCH", "/api/entities/person_z", {"json": {"name": "Courier"}}, "person_z"),
    ],
)
async def test_a_bad_request_names_its_cause(sample, method, path, options, cause):
    with pytest.raises(InputError, match=cause):
        await sample.request(method, path, **options)


async def test_export_gives_a_transcript_and_the_graph(sample):
    assert "weather satellite" in (await sample.request("GET", "/api/export", params={"format": "srt"})).text
    rows = [json.loads(line) for line in (await sample.request("GET", "/api/export")).text.splitlines()]
    assert any(row.get("family") for row in rows)


async def test_metrics_count_questions_and_storage(sample):
    await ask(sample, "How many cats were there?")
    families = text_string_to_metric_families((await sample.request("GET", "/metrics")).text)
    values = {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}
    assert values["framelore_questions_total", "answered", "compute"] == 1
    assert values["framelore_storage_bytes", "memory"] > 0

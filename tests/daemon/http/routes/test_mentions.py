"""Mentions through the API: sound-alikes, lead-ins, and links that open from a spreadsheet."""

from framelore.daemon.core.links import clip_of
from tests.daemon.page.rig import SPOKEN
from tests.daemon.yard import READER, TOKENS, application, bearer, yard_data


async def search(http, **params):
    return (await http.get("/api/search", params=params, headers=bearer(READER))).json()["items"]


async def test_a_whole_link_opens_without_the_token_and_its_clip_leads_in(tmp_path):
    async with application(await yard_data(tmp_path), **TOKENS) as (_, http):
        [plain] = await search(http, q="parcel", exact=True)
        [whole] = await search(http, q="parcel", exact=True, whole_links=True)
        assert (await http.get(plain["clip"])).status_code == 401
        for link in whole["clip"], whole["frame"]:
            assert link.startswith("http://localhost/api/") and READER not in link
            assert (await http.get(link)).status_code == 200
        clip = clip_of(whole["clip"])
        assert clip.end - clip.start > 3.5 and whole["text"] == SPOKEN


async def test_a_whole_link_starts_with_the_public_url(tmp_path):
    async with application(await yard_data(tmp_path), alerts={"public_url": "https://cams.example/a/"}) as (_, http):
        [whole] = await search(http, q="parcel", exact=True, whole_links=True)
        assert whole["clip"].startswith("https://cams.example/a/api/clips?")


async def test_search_finds_a_sound_alike_and_says_so_but_never_when_exact(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):
        first, *_ = await search(http, q="parsel")
        assert first["sounds_like"] == "parsel" and first["text"].endswith("[“parcel” sounds like “parsel”]")
        assert await search(http, q="parsel", exact=True) == []

"""What a large memory or a careless client may cost the daemon."""

import asyncio
import json

from framelore.config.settings import load_settings
from framelore.config.streams import StreamSettings
from framelore.daemon.http.websocket import MAX_UNSENT, WebSocketSession
from framelore.daemon.service import open_service
from framelore.memory.graph.track_facts import tracked_facts
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.query.tools.browse.listings import Listings
from framelore.query.types.messages import Answer
from tests.memory.story import T0, visit
from tests.scripted import ScriptedWorkers


class DeafClient:
    """Asks as fast as it may, and reads nothing."""

    def __init__(self):
        self.asked = 0
        self.scope = {}

    async def accept(self):
        pass

    async def receive(self):
        self.asked += 1
        return {"type": "websocket.receive", "text": json.dumps({"question": "Anyone?"})}

    async def send_json(self, _):
        await asyncio.Future()


async def test_a_socket_that_reads_no_answers_gets_no_more_questions_in(tmp_path):
    async def answer(question, **_):
        return Answer(question=question.question, status="unknown", answer="No idea.")

    async with open_service(load_settings(data=tmp_path), ScriptedWorkers()) as service:
        service.answerer.answer, client = answer, DeafClient()
        talk = asyncio.create_task(WebSocketSession(service, client).run())
        for _ in range(10 * MAX_UNSENT):
            await asyncio.sleep(0)
        talk.cancel()
        await asyncio.wait([talk])
    assert MAX_UNSENT < client.asked < 3 * MAX_UNSENT


async def test_entities_come_in_pages_each_with_its_own_edges(tmp_path):
    names = [f"person_{letter}" for letter in "abcde"]
    async with open_service(load_settings(data=tmp_path), ScriptedWorkers()) as service:
        store = service.resources.store
        await store.put(record for n, name in enumerate(names) for record in visit(name, 10 * n, 10 * n + 5))
        await store.put(tracked_facts(await appearances(store, Window()), StreamSettings(), T0, T0 + 60))
        pages = [await Listings(service.resources, cursor, 2).entities(Window(), False) for cursor in (0, 2, 4)]
    items = [item for page in pages for item in page.items]
    assert [page.next for page in pages] == [2, 4, None]
    assert [{edge["text"].split()[0] for edge in item["edges"]} for item in items] == [{name} for name in names]

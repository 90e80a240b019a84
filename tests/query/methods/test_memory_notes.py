from framelore.ingest.types.observations import Coverage, Recording
from framelore.memory.types.records import Episode
from framelore.query.old.recall import memory_notes
from framelore.query.types.sentences import tell_time
from tests.query.studio import open_studio
from tests.scripted import ScriptedServed


async def test_a_served_model_reads_the_times_of_a_card_of_clips_as_answers_give_them(tmp_path):
    async with open_studio(tmp_path, None) as studio:
        studio.script["parse"] = lambda texts: [None]
        studio.served = ScriptedServed(lambda *_: None)
        for start in (0, 3600):
            await studio.put(Recording, start, start + 60, path=f"{start}.mp4", fingerprint=str(start), complete=True)
            await studio.put(Coverage, start, start + 60, sense="sight")
        episode = await studio.put(Episode, 3602, 3630, known_at=0, title="A van", text="A van stops.", closed=True)
        notes = await studio.ask(memory_notes, "What stopped?")
    assert notes.startswith("[09:00:02–09:00:30]")
    assert tell_time(studio.context, episode.stream, episode.start) == "09:00:02"

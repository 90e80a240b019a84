"""Twenty model-written talks, each on its own topic, with key facts in brackets. No threshold was tuned on them."""

import re
from dataclasses import dataclass
from pathlib import Path

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Coverage, Utterance, record_id
from framelore.memory.episodes.episodes import Episodes
from framelore.models.client import Models
from framelore.models.served.router import ModelServers
from framelore.models.skills import Word
from framelore.models.workers.pool import LocalWorkers

STREAM = "talks"
WORDS_A_SECOND = 2.6


@dataclass(frozen=True)
class Talk:
    sentences: list[str]
    facts: list[str]


def read_talks():
    paragraphs = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").strip().split("\n\n")
    return [
        Talk(re.split(r"(?<=[.?]) ", re.sub(r"[\[\]]", "", text)), re.findall(r"\[(.*?)\]", text))
        for text in paragraphs
    ]


async def remember(talks, store):
    """Feeds the talks in as utterances with no pause, and builds their episodes. Returns when each talk began."""
    utterances, starts, spoken = [], [], 0
    for talk in talks:
        starts.append(spoken / WORDS_A_SECOND)
        for sentence in talk.sentences:
            words = tuple(
                Word(f" {word}", position / WORDS_A_SECOND, (position + 0.9) / WORDS_A_SECOND)
                for position, word in enumerate(sentence.split(), spoken)
            )
            times = {"stream": STREAM, "start": words[0].start, "end": words[-1].end}
            key = record_id(Utterance, STREAM, words[0].start)
            utterances.append(Utterance(id=key, text=sentence, words=words, language="en", **times))
            spoken += len(words)
    end = spoken / WORDS_A_SECOND
    await store.put([*utterances, Coverage(id="heard", stream=STREAM, start=0, end=end, sense="hearing")])
    settings = Settings()
    with LocalWorkers(settings.models) as workers:
        async with ModelServers(settings, workers, store.folder / "tokens.json") as served:
            await Episodes(STREAM, settings, store, Models(workers), served).finish(end)
    return starts

"""The size of the memory shown to a model against the transcript's, and the key facts that it keeps.

python -m bench.compression [--show]

The targets: at most a quarter of the tokens, with as many facts as the same length of each talk's opening holds.
"""

import argparse
import asyncio
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from tokenizers import Tokenizer

from bench.support.talks import WORDS_A_SECOND, read_talks, remember
from framelore.config.settings import Settings
from framelore.memory.prompt_context import memory_text
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.runtime.source import source_of
from framelore.query.types.sentences import format_time

MAX_SHARE = 0.25
NO_LIMIT = 1_000_000


async def main(show):
    talks, settings = read_talks(), Settings()
    with TemporaryDirectory() as folder:
        async with Store(Path(folder), settings) as store:
            await remember(talks, store)
            tell = partial(format_time, await store.extents(), settings.timezone, 0)
            memory = await memory_text(store, Window(), NO_LIMIT, tell)
    if show:
        print(memory, end="\n\n")
    transcript = " ".join(sentence for talk in talks for sentence in talk.sentences)
    # A real tokenizer, not the estimate that sizes prompts. The transcript is counted bare, with no times.
    tokenizer = Tokenizer.from_file(str(source_of(settings.models, "vision").folder / "tokenizer.json"))
    shown, spoken = (len(tokenizer.encode(text).ids) for text in (memory, transcript))
    facts = [fact for talk in talks for fact in talk.facts]
    kept = sum(fact.lower() in memory.lower() for fact in facts)
    share = len(memory) / len(transcript)
    openings = " ".join(text[: int(share * len(text))] for text in (" ".join(talk.sentences) for talk in talks))
    print(f"transcript: {len(transcript.split()) / WORDS_A_SECOND / 60:.0f} minutes, {spoken} tokens")
    print(
        f"memory: {len(memory.splitlines())} episodes, {shown} tokens, {shown / spoken:.1%} (at most {MAX_SHARE:.0%})"
    )
    print(f"key facts kept word for word: {kept} of {len(facts)}, {kept / len(facts):.0%}")
    opening = sum(fact in openings for fact in facts)
    print(f"in as much of each talk's opening, which is the target: {opening} of {len(facts)}")
    return shown / spoken <= MAX_SHARE and kept >= opening


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print the memory too")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    sys.exit(0 if asyncio.run(main(parser.parse_args().show)) else 1)

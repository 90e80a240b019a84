"""Chapters of meetings against people's topics and summaries, beside the usual baselines.

    python -m bench.chapters FOOTAGE [--extracts] [--show] [--cache FILE]

It reads FOOTAGE/meetings/NAME.srt and NAME.topics.json, and needs the dependency group `chapters`.
"""

import argparse
import asyncio
import hashlib
import json
import shelve
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import structlog
from nltk.metrics.segmentation import pk
from nltk.tokenize import TextTilingTokenizer
from rouge_score.rouge_scorer import RougeScorer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from summa.summarizer import summarize

from framelore.config.settings import MemorySettings, Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.files.subtitles import read_cues
from framelore.ingest.speech.transcriber import from_cue
from framelore.memory.episodes.digests import CHAPTERS_TOKENS, in_order
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.memory.views.excerpt import Excerpt
from framelore.models.client import Models
from framelore.models.served.router import ModelServers
from framelore.models.workers.pool import LocalWorkers

HELD_OUT = ("TS3010b", "education_22")
"""No threshold was chosen on these."""
ROUGE = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)


class CachedWorkers:
    """Keeps replies, and vectors sentence by sentence, so that a second round runs no model."""

    def __init__(self, workers, cache):
        self._workers, self._cache = workers, cache

    async def run(self, call):
        if call.method != "embed_sentences":
            key = hashlib.sha256(repr(call.arguments).encode()).hexdigest()
            if key not in self._cache:
                self._cache[key] = await self._workers.run(call)
            return self._cache[key]
        [texts] = call.arguments
        if new := [text for text in texts if text not in self._cache]:
            self._cache.update(zip(new, await Models(self._workers).embed_sentences(new), strict=True))
        return np.stack([self._cache[text] for text in texts])


async def remember(utterances, settings, workers):
    with TemporaryDirectory() as folder:
        async with Store(Path(folder), settings) as store, ModelServers(settings, workers, Path(folder, "t")) as served:
            await store.put(utterances)
            await Episodes("talk", settings, store, Models(workers), served).finish(utterances[-1].end)
            return await store.read(Episode, Window())


def text_tiling(lines, count):
    """NLTK's boundaries, and its `count` deepest. It parts only at paragraphs, so each sentence is one."""
    tiler = TextTilingTokenizer(stopwords=ENGLISH_STOP_WORDS, demo_mode=True)
    _, _, depths, marks = tiler.tokenize("\n\n".join(line.clean for line in lines))
    times = [line.start for line in lines for _ in line.clean.split()]
    found = sorted(np.flatnonzero(marks), key=lambda gap: -depths[gap])
    starts = [times[round((gap + 1) * len(times) / (len(marks) + 1))] for gap in found]
    return starts, starts[:count]


def score_boundaries(chapters, lines, topics):
    """Pk over seconds, in a window of half a mean topic. Two baselines are told how many topics there are."""
    true, seconds = sorted({start for topic in topics for start, _ in topic["spans"]} - {0}), int(lines[-1].end) + 1

    def marked(times):
        whole = {int(time) for time in times}
        return "".join("01"[second in whole] for second in range(seconds))

    tiles, deepest = text_tiling(lines, len(true))
    found = {
        "chapters": [chapter.start for chapter in chapters[1:]],
        "TextTiling": tiles,
        "TextTiling, true count": deepest,
        "even, true count": np.linspace(0, seconds, len(true) + 2)[1:-1],
    }
    return {name: pk(marked(true), marked(times), seconds // (2 * len(true) + 2)) for name, times in found.items()}


def score_summary(text, lines, reference):
    """ROUGE-1, -2 and -L as F1. The baselines get the same sentences, without fillers, and as many words."""
    sentences, length = [line.clean for line in lines], len(text.split())
    ranked = sorted(summarize("\n".join(sentences), ratio=1, scores=True), key=lambda pair: -pair[1])
    texts = {"chapters": text, "opening": " ".join(sentences), "TextRank": " ".join(one for one, _ in ranked)}
    scores = {name: ROUGE.score(reference, " ".join(own.split()[:length])) for name, own in texts.items()}
    return {name: [100 * score.fmeasure for score in own.values()] for name, own in scores.items()}


def report(title, results, sign):
    """Whether chapters are better than each baseline, on the mean of all meetings."""
    groups = {name: [name] for name in results} | {"all": list(results)}
    groups["tuned on"] = [name for name in results if name not in HELD_OUT]
    groups["held out"] = [name for name in results if name in HELD_OUT]
    print(f"\n{title}")
    means = {}
    for group, names in groups.items():
        if names:
            means[group] = {way: np.mean([results[one][way] for one in names], axis=0) for way in results[names[0]]}
            print(f"  {group:14}", "; ".join(f"{way} {np.round(mean, 2)}" for way, mean in means[group].items()))
    ours = means["all"].pop("chapters")
    return all(np.all(sign * ours > sign * theirs) for theirs in means["all"].values())


async def main(arguments):
    settings = Settings(memory=MemorySettings(writing=not arguments.extracts))
    boundaries, summaries, digests = {}, {}, {}
    if not (paths := sorted((arguments.footage / "meetings").glob("*.srt"))):
        sys.exit(f"{arguments.footage / 'meetings'} has no subtitles.")
    opened = shelve.open(arguments.cache) if arguments.cache else nullcontext({})  # noqa: SIM115
    with LocalWorkers(settings.models) as workers, opened as cache:
        for path in paths:
            labels = json.loads(path.with_suffix(".topics.json").read_text(encoding="utf-8"))
            utterances = [from_cue("talk", cue) for cue in read_cues(path, np.inf, StreamSettings(subtitles=path))]
            chapters = await remember(utterances, settings, CachedWorkers(workers, cache))
            lines, digest = Excerpt(0, np.inf, utterances).lines, in_order(chapters, CHAPTERS_TOKENS)
            boundaries[path.stem] = score_boundaries(chapters, lines, labels["topics"])
            summaries[path.stem] = score_summary(" ".join(one.text for one in chapters), lines, labels["summary"])
            digests[path.stem] = score_summary(digest, lines, labels["summary"])
            for chapter in chapters if arguments.show else ():
                print(f"{path.stem} {chapter.start:.0f} s, {chapter.title} | {chapter.text}")
    return all(
        [
            report("Boundaries, Pk (lower is better)", boundaries, -1),
            report("All the chapters' summaries, ROUGE-1, -2 and -L", summaries, 1),
            report("The digest, ROUGE-1, -2 and -L", digests, 1),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--extracts", action="store_true", help="no model writes")
    parser.add_argument("--show", action="store_true", help="print the chapters too")
    parser.add_argument("--cache", type=Path, help="a file that keeps the models' replies between runs")
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else 1)

"""False sound-alikes: how often a phrase that was not said is found in people's transcripts of talk.

python -m bench.misheard FOLDER

Each .srt file is searched for words and pairs of words from the others. Whatever only sounds alike there is counted as
false, though some is another spelling. Subtitles are never in doubt, so they are also searched as if all words were.
The target, both ways: at most 1% of the phrases are found.
"""

import argparse
import random
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from bench.support.rig import report
from framelore.ingest.files.cue_text import parse_cues
from framelore.ingest.speech.transcriber import from_cue
from framelore.query.tools.mentions import find_mentions

MAX_FALSE = 0.01
PHRASES = 60
"""Of each length, for each file."""


def doubted(utterance):
    return replace(utterance, words=tuple(replace(word, probability=0.1) for word in utterance.words))


def main(folder):
    talks = {
        path.stem: [from_cue(path.stem, cue) for cue in parse_cues(path.read_text()) if cue.text]
        for path in sorted(folder.glob("*.srt"))
    }
    if len(talks) < 2:
        raise SystemExit(f"{folder} needs two .srt files or more.")
    words = {name: re.findall(r"[a-z]+", " ".join(one.text for one in said).lower()) for name, said in talks.items()}
    hours = sum(said[-1].end - said[0].start for said in talks.values()) / 3600
    misses = []
    for label, change in (("as written", lambda utterance: utterance), ("all in doubt", doubted)):
        chance, found = random.Random(0), []
        for name, said in talks.items():
            others = [word for other in talks if other != name for word in words[other]]
            singles = {word for word in others if len(word) >= 4} - set(words[name])
            pairs = {
                " ".join(two) for two in set(pairwise(others)) - set(pairwise(words[name])) if min(map(len, two)) >= 4
            }
            phrases = [*chance.sample(sorted(singles), PHRASES), *chance.sample(sorted(pairs), PHRASES)]
            found += [one for one in find_mentions(list(map(change, said)), phrases, True) if one.sounds_like]
        wrong = {(one.record.stream, one.sounds_like): one.heard for one in found}
        print(
            f"{label}: {len(wrong)} of {2 * PHRASES * len(talks)} phrases, {len(found)} times in {hours:.1f} h of talk"
        )
        print("  " + "; ".join(f"{heard} for {phrase}" for (_, phrase), heard in wrong.items()))
        misses += [f"{len(wrong)} phrases are found, {label}"] * (len(wrong) > MAX_FALSE * 2 * PHRASES * len(talks))
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    report(main(parser.parse_args().folder))

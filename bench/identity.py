"""Re-identification on real footage: false merges and false splits of stable names, over pairs of tracks.

    python -m bench.identity FOOTAGE_FOLDER [--clip NAME]… [--copy NAME]…

Each clip is seen as it is, at half the brightness, and at half the size, with the same thresholds. The target, in each:
one track for each visit, one name for each individual, and no false merge or split.
"""

import argparse
import asyncio
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import structlog

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.probe import probe
from framelore.ingest.files.playback import play_file
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Coverage, Sighting
from framelore.memory.identity.reid import Reidentifier
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.models.client import Models
from framelore.models.workers.pool import LocalWorkers


@dataclass(frozen=True)
class Visit:
    """Model-labelled. `across` is where in the frame it passes, which tells apart two at one time."""

    who: str
    start: float
    end: float
    across: float = 0.5


CLIPS = {
    "one-by-one-person-detection": (
        "person",
        [
            Visit("A", 6, 20),
            Visit("B", 24, 44),
            Visit("C", 51, 69),
            Visit("D", 75, 87),
            Visit("E", 93, 119),
            Visit("F", 123, 136),
        ],
    ),
    "derived_returning_visitor": (
        "person",
        [Visit("A", 6, 12), Visit("B", 17, 29), Visit("C", 35, 49), Visit("A", 51, 59)],
    ),
    "car-detection": ("car", [Visit("A", 4, 8), Visit("B", 14, 18, 0.2), Visit("C", 15, 19, 0.5), Visit("D", 25, 28)]),
}
COPIES = {
    "original": lambda image: image,
    "darker": lambda image: image // 2,
    "half-size": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
}


async def named_sightings(path, alter, models):
    settings = StreamSettings(stages={"sightings"})
    sight = Sight("bench", settings, models, RECORDING_CLOCK)
    with TemporaryDirectory() as folder:
        async with Store(Path(folder), Settings()) as store:
            namer = Reidentifier("bench", Settings(), store, models, None, None)

            async def keep(records):
                if records:
                    await store.put(records)
                    await namer.advance(max(record.end for record in records))

            async for media in play_file(probe(path), 0, settings):
                if isinstance(media, Frame):
                    async for records in sight.see(Frame(media.time, alter(media.image))):
                        await keep([record for record in records if not isinstance(record, Coverage)])
            await keep(await sight.flush())
            return await appearances(store, Window())


def visit_of(sighting: Sighting, visits):
    """The labelled visit that a track belongs to, or None for a track of nothing."""
    across = sum(point.box.left + point.box.right for point in sighting.path) / 2 / len(sighting.path)
    during = [visit for visit in visits if visit.start - 1 <= (sighting.start + sighting.end) / 2 <= visit.end + 1]
    return min(during, key=lambda visit: abs(visit.across - across), default=None)


def score(appeared, label, visits):
    tracks = [(visit_of(one.sighting, visits), one.entity.id) for one in appeared if one.sighting.label == label]
    true = [(visit.who, entity) for visit, entity in tracks if visit]
    pairs = Counter((a[0] == b[0], a[1] == b[1]) for a, b in combinations(true, 2))
    others = Counter(one.sighting.label for one in appeared if one.sighting.label != label)
    missed = len(set(visits) - {visit for visit, _ in tracks})
    met = len(tracks) == len(visits) and not (missed or pairs[False, True] or pairs[True, False])
    return {
        "tracks / visits": f"{len(tracks)} / {len(visits)}",
        "missed": missed,
        "names / individuals": f"{len({entity for _, entity in tracks})} / {len({visit.who for visit in visits})}",
        "false merges": f"{pairs[False, True]} of {pairs[False, True] + pairs[False, False]}",
        "false splits": f"{pairs[True, False]} of {pairs[True, False] + pairs[True, True]}",
        "other sightings": ", ".join(f"{count} {name}" for name, count in sorted(others.items())) or "none",
        "target": "met" if met else "missed",
    }


async def report(folder, clips, copies, models):
    passed = []
    for number, (clip, copy) in enumerate((clip, copy) for clip in clips for copy in copies):
        appeared = await named_sightings(folder / "camera" / f"{clip}.mp4", COPIES[copy], models)
        row = {"clip": clip, "copy": copy, **score(appeared, *CLIPS[clip])}
        for cells in ([row, ["---"] * len(row)] if number == 0 else []) + [row.values()]:
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        passed.append(row["target"] == "met")
    return all(passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path, help="the folder that holds camera/")
    parser.add_argument("--clip", action="append", choices=CLIPS)
    parser.add_argument("--copy", action="append", choices=COPIES)
    chosen = parser.parse_args()
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with LocalWorkers(Settings().models) as workers:
        passed = asyncio.run(report(chosen.footage, chosen.clip or CLIPS, chosen.copy or COPIES, Models(workers)))
    sys.exit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()

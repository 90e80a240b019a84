"""How often `doctor` suggests the right `rotate`, a wrong one, or none, on upright recordings in all four turns.

    python -m bench.orientation FILE…

A recording is judged by pictures from all over it. Each picture alone stands for a camera, which shows one moment.
The target for both: no wrong suggestion, and the right one for over half of those that are turned.
"""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path

import structlog

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.daemon.cli.doctor.orientation import TURNS, evidence_by_turn, upright_turn
from framelore.daemon.cli.doctor.source import pictures_of
from framelore.ingest.codec.probe import probe
from framelore.models.client import Models
from framelore.models.workers.pool import LocalWorkers


def outcomes(evidence):
    """Turning a picture only shifts its evidence along, so the detector sees each turn once."""
    for shift, turn in enumerate(TURNS):
        advice = upright_turn([row[shift:] + row[:shift] for row in evidence])
        said = "quiet" if not advice else "wrong" if (turn + advice) % 360 else "right"
        yield f"{'turned' if turn else 'upright'}, {said}"


async def report(paths, models):
    files, moments = Counter(), Counter()
    for path in paths:
        evidence = await evidence_by_turn(models, pictures_of(probe(path), StreamSettings()))
        files.update(outcomes(evidence))
        moments.update(outcome for row in evidence for outcome in outcomes([row]))
        print(path.name, upright_turn(evidence), [[round(one, 1) for one in row] for row in evidence], flush=True)
    print("recordings:", dict(sorted(files.items())))
    print("single pictures:", dict(sorted(moments.items())))
    return all(
        not (one["upright, wrong"] or one["turned, wrong"]) and one["turned, right"] > one["turned, quiet"]
        for one in (files, moments)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    with LocalWorkers(Settings().models) as workers:
        passed = asyncio.run(report(parser.parse_args().files, Models(workers)))
    sys.exit(0 if passed else "A target was missed.")


if __name__ == "__main__":
    main()

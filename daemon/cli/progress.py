"""A replay's progress, on stderr."""

import sys
from pathlib import Path

from tqdm import tqdm

from framelore.daemon.core.output import sanitize

BAR = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"
# Seconds between updates where stderr is a file, which keeps each one.
LOGGED_EVERY_SECONDS = 10


class ReplayProgress:
    """A bar for each file. It is there only while the file plays, since all that is printed draws it again."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm] = {}

    def show(self, file: str, seconds: float, total: float) -> None:
        if file not in self._bars and seconds < total:
            interval = 0.2 if sys.stderr.isatty() else LOGGED_EVERY_SECONDS
            # In a log, a bar below another would be drawn with cursor movements.
            position = None if sys.stderr.isatty() else 0
            self._bars[file] = tqdm(
                desc=sanitize(Path(file).name),
                total=total,
                bar_format=BAR,
                file=sys.stderr,
                mininterval=interval,
                position=position,
            )
        if (bar := self._bars.get(file)) is not None:
            bar.update(min(seconds, total) - bar.n)
            if seconds >= total:
                self._bars.pop(file).close()

    def close(self) -> None:
        while self._bars:
            self._bars.popitem()[1].close()

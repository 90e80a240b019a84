"""A replay's progress, on stderr."""

import sys
from pathlib import Path

from tqdm import tqdm

BAR = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"
# Seconds between updates where stderr is a file, which keeps each one.
LOGGED_EVERY_SECONDS = 10


class ReplayProgress:
    """A bar for each file. It is there only while the file plays, since all that is printed draws it again."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def show(self, file: str, seconds: float, total: float) -> None:
        if self._bar is None and seconds < total:
            interval = 0.2 if sys.stderr.isatty() else LOGGED_EVERY_SECONDS
            self._bar = tqdm(desc=Path(file).name, total=total, bar_format=BAR, file=sys.stderr, mininterval=interval)
        if self._bar is not None:
            self._bar.update(min(seconds, total) - self._bar.n)
        if seconds >= total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

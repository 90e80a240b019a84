"""The README and the pages under docs/, and their parts."""

import re
import shlex
from itertools import takewhile

from tests.needs import ROOT

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(language, *pages):
    """The code blocks in that language, of these pages or of all."""
    return [block for page in pages or PAGES for block in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)]


def commands(*pages):
    """The arguments of each `framelore` command in a shell block."""
    lines = [line for block in blocks("sh", *pages) for line in block.replace("\\\n", "").splitlines()]
    words = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("framelore ")]
    return [list(takewhile(lambda word: word not in (">", "|", "&&"), one)) for one in words]


def section(page, title):
    """Up to the next heading of any level."""
    return re.split(r"(?m)^#+ ", re.split(rf"(?m)^#+ {title}\n", PAGES[page])[1])[0]


def rows(text):
    """The cells of each table's row that begins with code."""
    lines = [line for line in text.splitlines() if line.startswith("| `")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def code(text):
    return re.findall(r"`([^`\n]+)`", text)


def first_column(text):
    return [name for row in rows(text) for name in code(row[0])]

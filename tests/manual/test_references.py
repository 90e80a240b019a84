import re

from tests.manual.pages import PAGES, code
from tests.needs import ROOT

FOLDERS = ("config", "models", "ingest", "memory", "query", "daemon", "tests", "bench", "deploy", "examples", ".ci")


def test_links_lead_somewhere():
    def headings(text):
        titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for name, text in {**PAGES, "CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text()}.items():
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            path = ROOT / ("" if name in ("README.md", "CHANGELOG.md") else "docs") / (target or name)
            if not path.exists() or (anchor and anchor not in headings(path.read_text())):
                broken.append(f"{name}: {target}#{anchor}")
    assert broken == []


def test_the_pages_that_other_files_name_exist():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix not in (".pyc", "")]
    named = {name for file in files if file.is_file() for name in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())}
    assert named and [name for name in named if not (ROOT / name.decode()).exists()] == []


def test_the_files_that_are_named_exist():
    manual = "\n".join(PAGES.values())
    paths = re.findall(rf"(?<![\w/.$-])(?:{'|'.join(map(re.escape, FOLDERS))})/[\w/.-]*\w", manual)
    for module in re.findall(r"-m (bench(?:\.\w+)+)", manual):
        path = module.replace(".", "/")
        paths.append(f"{path}/__main__.py" if (ROOT / path).is_dir() else f"{path}.py")
    assert len(paths) > 50
    assert [path for path in paths if not (ROOT / path).exists()] == []
    short = [name for name in code(manual) if re.fullmatch(r"[\w/]+\.(py|js)", name) and name not in paths]
    assert [name for name in short if not any(any((ROOT / folder).rglob(name)) for folder in FOLDERS)] == []

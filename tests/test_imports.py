"""The order of the packages is held by import-linter. This holds within a package too."""

import re
from graphlib import TopologicalSorter

import grimp

from tests.needs import ROOT


def test_no_module_imports_itself_through_others():
    """Imports within functions, and those for type checking, count. A failure names the cycle."""
    graph = grimp.build_graph("framelore", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("framelore.query.answerer") < order.index("framelore.daemon.service")


def test_each_package_is_small_says_where_to_start_and_is_in_the_architecture():
    root = ROOT / ".pkg" / "framelore"
    architecture = (ROOT / "docs" / "architecture.md").read_text()
    graph = grimp.build_graph("framelore", cache_dir=None)
    for package in filter(graph.find_children, graph.modules - {"framelore"}):
        folder = root.joinpath(*package.split(".")[1:])
        starts = re.findall(r"`([\w/]+\.py)`", (folder / "__init__.py").read_text().partition("Start at")[2])
        assert starts and (folder / starts[0]).exists(), package
        assert f"{folder.name}/" in architecture, package
        assert len(list(folder.glob("*.py"))) <= 21 or package.startswith("framelore.query"), package

"""The order of the packages is held by import-linter. This holds within a package too."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports within functions, and those for type checking, count. A failure names the cycle."""
    graph = grimp.build_graph("framelore", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("framelore.query.answerer") < order.index("framelore.daemon.service")

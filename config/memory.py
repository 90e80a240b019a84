"""Which layers of memory are built. Turning one off gives an ablation."""

from framelore.config.section import Section


class MemorySettings(Section):
    scenes: bool = True
    stable_names: bool = True
    narrative: bool = True
    graph: bool = True

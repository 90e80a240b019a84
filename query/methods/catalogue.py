"""The papers' methods by name. Each is a question's `method`, and a tool of the agent."""

from framelore.query.agent.loop import Method
from framelore.query.methods.explore import explore
from framelore.query.methods.recall import recall
from framelore.query.methods.sweep import sweep

METHODS: dict[str, Method] = {"recall": recall, "explore": explore, "sweep": sweep}

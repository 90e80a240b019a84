"""The papers' methods by name. Each is a question's `method`, and a tool of the agent."""

from framelore.query.agent.loop import Method

METHODS: dict[str, Method] = {}

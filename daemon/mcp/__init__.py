"""The Model Context Protocol. The SDK takes a second to import, so nothing imports it before it is needed."""

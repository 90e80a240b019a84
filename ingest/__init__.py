"""A source becomes a clip buffer and observations."""

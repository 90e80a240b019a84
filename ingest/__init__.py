"""A source becomes a clip buffer and observations. Start at `perception.py`, which runs the senses."""

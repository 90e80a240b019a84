"""A source becomes a clip buffer and observations. Start at `sight.py` and `hearing.py`, the two senses."""

"""The workers as Ray actors. Only `link.py` and `survey.py` may be imported where Ray is not installed."""

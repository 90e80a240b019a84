"""The workers as Ray actors.

Start at `pool.py`. Only it and `resources.py` may be imported where Ray is not installed.
"""

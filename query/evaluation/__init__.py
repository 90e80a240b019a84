"""Question sets and public benchmarks: their files, their ablations, and the score. Start at `runs.py`."""

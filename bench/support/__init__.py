"""What the benchmarks share: a daemon to measure, its footage and scripted models. Start at `rig.py`."""

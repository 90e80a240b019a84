"""The worker processes on this machine, and the queues of calls that wait for them. Start at `pool.py`."""

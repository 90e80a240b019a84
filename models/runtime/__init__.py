"""Downloads, converts and runs a network, in a child process. Start at `network.py`."""

"""`framelore doctor`: checks what a daemon depends on, and says what to do about it. Start at `checks.py`."""

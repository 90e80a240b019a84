"""framelore gives a live video stream a memory."""

from framelore import Memory

with Memory("framelore-data") as memory:
    memory.replay("examples/sample.mp4")
    print(memory.ask("Why was the launch moved?").answer)

"""Freed memory goes back to the system. Left alone, a daemon's dozens of threads each keep their largest heap."""

import asyncio
import ctypes
import platform

TRIM_EVERY_SECONDS = 15


async def trim_heap() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    trim = ctypes.CDLL(None).malloc_trim
    while True:
        await asyncio.sleep(TRIM_EVERY_SECONDS)
        await asyncio.to_thread(trim, 0)

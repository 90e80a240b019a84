"""What each load may cost."""

from math import inf

MIN_SAVINGS = {"busy": 7, "film": 3, "lecture": 2, "lecture+": 1}
"""The baseline's CPU time over the product's. `lecture+` is with speakers and written chapters, `lecture` without."""
MAX_SHARE_OF_LENGTH = {"crossing": 1, "busy": 0.5}
"""A replay's time by the clock, over the recording's. `crossing` goes to a daemon whose models are loaded."""
MAX_FLOORS = {"still": 1.5}
MAX_SHARE_OF_COMMIT = {"busy": 0.7, "still": 1.0}
"""This tree's CPU time over that of the commit beside it."""


def misses_of(load, saving=inf, share=0, floors=0):
    least, longest, most = MIN_SAVINGS.get(load, 0), MAX_SHARE_OF_LENGTH.get(load, inf), MAX_FLOORS.get(load, inf)
    missed = {
        f"{saving:.2f} times less CPU than the baseline, where {least} is the least": saving < least,
        f"a replay takes {share:.2f} of its length, which must be under {longest}": share >= longest,
        f"{floors:.2f} times the floor, where {most} is the most": floors > most,
    }
    return [f"{load}: {miss}" for miss, is_missed in missed.items() if is_missed]

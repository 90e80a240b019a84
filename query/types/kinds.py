"""The detector's labels, by the families that they fall into."""

ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
VEHICLES = ("car", "truck", "bus", "motorcycle")
BAGS = ("backpack", "handbag", "suitcase")
MOVING = frozenset(("person", "bicycle", "train", "boat", *VEHICLES, *ANIMALS))
"""What comes and goes by itself. The detector seldom overlooks these, as it often does a cup or a book."""

_RIVALS = (
    ("man", "woman"), ("boy", "girl", "adult"), ("child", "adult"), ("baby", "adult"), ("teenager", "adult", "child"),
    ("van", "car", "lorry", "bus"), ("suv", "saloon car", "van"), ("pickup", "car", "van"), ("taxi", "private car"),
    ("ambulance", "car", "lorry"), ("police car", "private car"), ("scooter", "motorbike", "bicycle"),
)  # fmt: skip


def rivals_of(noun: str) -> list[str]:
    """What the crops of a narrower kind, such as van, must be told from."""
    return next(([one for one in line if one != noun] for line in _RIVALS if noun in line[:2]), [])

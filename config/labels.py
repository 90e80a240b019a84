"""One name for each of COCO's classes, whichever detector finds it."""

from collections.abc import Collection

VOC_SPELLINGS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
"""Checkpoints of RT-DETR and D-FINE name these as PASCAL VOC does. Questions and tracking go by COCO's own names."""


def all_spellings(labels: Collection[str]) -> set[str]:
    return {*labels, *(voc for voc, coco in VOC_SPELLINGS.items() if coco in labels)}


def standard_label(label: str) -> str:
    return VOC_SPELLINGS.get(label, label)

"""OCR with RapidOCR, whose models come in its wheel."""

import numpy as np
from rapidocr import RapidOCR

from framelore.config.models import ModelSettings
from framelore.models.runtime.spawn import decoder_threads
from framelore.models.skills import Box, Image, TextLine

MAX_SIDE = 1280
"""Pixels. Larger reads finer print, and costs in step with area."""


class RapidReader:
    def __init__(self, settings: ModelSettings) -> None:
        self._engine = RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.max_side_len": MAX_SIDE,
                # Frames are upright already, and a small one gains nothing from being enlarged.
                "Global.use_cls": False,
                "Det.limit_type": "max",
                # Its idle threads spin, and RapidOCR has no setting against that.
                "EngineConfig.onnxruntime.intra_op_num_threads": decoder_threads(settings.threads),
            }
        )

    def read_screen(self, image: Image) -> list[TextLine]:
        found = self._engine(np.ascontiguousarray(image[..., ::-1]))
        if not getattr(found, "txts", None):
            return []
        corners = (found.boxes / image.shape[1::-1]).clip(0, 1)
        return [
            TextLine(text, float(score), Box(*points.min(0).tolist(), *points.max(0).tolist()))
            for text, score, points in zip(found.txts, found.scores, corners, strict=True)
        ]

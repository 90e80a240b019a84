"""Preprocessing: images to pixel tensors, and text to tokens."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from framelore.models.skills import Image, Vector


def to_pixels(image: Image, height: int, width: int, metadata: dict[str, Any]) -> NDArray[np.float32]:
    """A batch of one. The image is stretched and not cropped, so that nothing at its edge is lost."""
    resized = PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BICUBIC)
    planes = np.asarray(resized).transpose(2, 0, 1).astype(np.float32, order="C")
    mean, std = (np.array(metadata[key], np.float32)[:, None, None] * 255 for key in ("mean", "std"))
    return ((planes - mean) / std)[None]


def open_tokenizer(metadata: dict[str, Any]) -> Tokenizer:
    """It reads `</s>` and the like in a text as plain characters."""
    tokenizer = Tokenizer.from_str(metadata.pop("tokenizer"))
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def escape_special_tokens(text: str, special_tokens: Iterable[str]) -> str:
    """For a prompt that is tokenized as one string: each special token in the text is broken with a space."""
    for token in special_tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}") if token.strip() else text
    return text


def to_tokens(encoding: Encoding) -> NDArray[np.int64]:
    return np.array([encoding.ids, encoding.type_ids], np.int64)


def normalize_rows(rows: list[NDArray[np.float32]]) -> Vector:
    if not rows:
        return np.empty((0, 0), np.float32)
    vectors = np.concatenate(rows)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

"""The recipes: how each kind of network is built from a model's folder. Their names are part of the cache's keys."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from framelore.models.runtime.convert import ExportSpec, Wrapped, compress_weights, quantize_backbone

MAX_TOKENS = 512


def detector(folder: Path) -> ExportSpec:
    model = load_pretrained(transformers.AutoModelForObjectDetection, folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    labels = [model.config.id2label[number] for number in range(model.config.num_labels)]
    height, width = processor.size.get("height"), processor.size.get("width")

    def run(pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        output = model(pixel_values=pixels)
        # DETR and its variants add a background class. Later detectors score each class by itself.
        has_background = output.logits.shape[-1] > len(labels)
        return output.logits.softmax(-1)[..., :-1] if has_background else output.logits.sigmoid(), output.pred_boxes

    metadata = {"labels": labels, "height": height, "width": width, **normalization(processor)}
    example = np.zeros((1, 3, height or 256, width or 320), np.float32)
    # Only DETR has been checked in 8 bits.
    quantize = partial(quantize_backbone, metadata=metadata) if model.config.model_type == "detr" else None
    return ExportSpec(Wrapped(model, run), (example,), ((1, 3, height or -1, width or -1),), metadata, quantize)


def image_half(folder: Path) -> ExportSpec:
    if _is_open_clip(folder):
        model = _load_open_clip(folder)
        config = model.visual.preprocess_cfg
        side = int(np.max(config["size"]))
        return _image_embedder(model, model.encode_image, side, {"mean": config["mean"], "std": config["std"]})
    model = load_pretrained(transformers.AutoModel, folder)
    norm = normalization(transformers.AutoImageProcessor.from_pretrained(folder))
    side = model.config.vision_config.image_size
    spec = _image_embedder(model, lambda pixels: model.get_image_features(pixels).pooler_output, side, norm)
    # Only SigLIP has been checked in int8.
    return replace(spec, int8_blocks=model.vision_model.encoder if model.config.model_type == "siglip" else None)


def text_half(folder: Path) -> ExportSpec:
    if _is_open_clip(folder):
        model = _load_open_clip(folder)
        module, length = Wrapped(model, lambda ids: (model.encode_text(ids),)), model.context_length
        metadata: dict[str, Any] = {"logit_scale": float(model.logit_scale.exp())}
        return ExportSpec(module, (np.ones((1, length), np.int64),), ((1, length),), metadata)
    model = load_pretrained(transformers.AutoModel, folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    length = model.config.text_config.max_position_embeddings
    module = Wrapped(model, lambda ids: (model.get_text_features(ids).pooler_output,))
    metadata = {
        "logit_scale": float(model.logit_scale.exp()),
        "length": length,
        "pad": tokenizer.pad_token_id,
        "tokenizer": tokenizer_json(folder, tokenizer),
    }
    return ExportSpec(module, (np.ones((1, length), np.int64),), ((1, length),), metadata, compress_weights)


def appearance(folder: Path) -> ExportSpec:
    model = load_pretrained(transformers.AutoModel, folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    side = processor(np.zeros((64, 64, 3), np.uint8), return_tensors="pt").pixel_values.shape[-1]
    return _image_embedder(model, lambda pixels: model(pixels).pooler_output.flatten(1), side, normalization(processor))


def sentences(folder: Path) -> ExportSpec:
    pooling = folder / "1_Pooling" / "config.json"
    by_first_token = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")

    def pool(output: Any) -> tuple[torch.Tensor, ...]:
        return (output.last_hidden_state[:, 0] if by_first_token else output.last_hidden_state.mean(1),)

    return _text_encoder(transformers.AutoModel, folder, pool)


def reranker(folder: Path) -> ExportSpec:
    return _text_encoder(transformers.AutoModelForSequenceClassification, folder, lambda out: (out.logits[:, -1],))


def reader(folder: Path) -> ExportSpec:
    return _text_encoder(transformers.AutoModelForQuestionAnswering, folder, lambda o: (o.start_logits, o.end_logits))


def _text_encoder(kind: Any, folder: Path, read_output: Any) -> ExportSpec:
    """It takes one text at a time, unpadded: on a CPU, padding costs more than a batch saves."""
    model = load_pretrained(kind, folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    has_types = getattr(model.config, "type_vocab_size", 0) > 1

    def run(tokens: torch.Tensor) -> tuple[torch.Tensor, ...]:
        types = {"token_type_ids": tokens[1:]} if has_types else {}
        return read_output(model(input_ids=tokens[:1], **types))

    metadata = {"tokenizer": tokenizer_json(folder, tokenizer), "length": min(tokenizer.model_max_length, MAX_TOKENS)}
    example = np.array([[5] * 9, [0] * 9], np.int64)
    return ExportSpec(Wrapped(model, run), (example,), ((2, -1),), metadata)


def _image_embedder(model: Any, embed: Any, side: int, norm: dict[str, Any]) -> ExportSpec:
    shape = (1, 3, side, side)
    module = Wrapped(model, lambda pixels: (embed(pixels),))
    return ExportSpec(module, (np.zeros(shape, np.float32),), (shape,), {"side": side, **norm})


def load_pretrained(kind: Any, folder: Path) -> Any:
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(folder, dtype=torch.float32).eval()


def _is_open_clip(folder: Path) -> bool:
    return (folder / "open_clip_config.json").exists()


def _load_open_clip(folder: Path) -> Any:
    import open_clip

    return open_clip.create_model(f"local-dir:{folder}", require_pretrained=True).eval()


def normalization(processor: Any) -> dict[str, Any]:
    if not processor.do_normalize:
        return {"mean": [0, 0, 0], "std": [1, 1, 1]}
    return {"mean": list(processor.image_mean), "std": list(processor.image_std)}


def tokenizer_json(folder: Path, tokenizer: Any) -> str:
    if hasattr(tokenizer, "backend_tokenizer"):
        return tokenizer.backend_tokenizer.to_str()
    return (folder / "tokenizer.json").read_text(encoding="utf-8")

"""A small vision-language model: captions, and yes or no."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from framelore.config.models import ModelSettings
from framelore.models.fetch import model_folder
from framelore.models.inputs import defuse
from framelore.models.network import torch_device, uses_openvino
from framelore.models.skills import Image, VisionModel
from framelore.models.smolvlm import NO, YES, YES_OR_NO, SmolVlm


def load_vision(settings: ModelSettings) -> VisionModel:
    folder = model_folder(settings.vision, "models.vision")
    if uses_openvino(settings) and json.loads((folder / "config.json").read_bytes()).get("model_type") == "smolvlm":
        return SmolVlm(settings)
    return TransformersVision(settings, folder)


class TransformersVision:
    """Any chat model that transformers can run on images."""

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        if settings.threads:
            torch.set_num_threads(settings.threads)
        device = torch_device(settings)
        precision = torch.bfloat16 if device == "cuda" else torch.float32
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=precision).to(device)
        self._processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)

    def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        inputs = self._inputs(images, prompt)
        tokens = self._model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False, use_cache=True)
        return self._processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    def chance_of_yes(self, image: Image, question: str) -> float:
        import torch

        with torch.inference_mode():
            logits = self._model(**self._inputs([image], YES_OR_NO.format(question))).logits[0, -1].float()
        encode = self._processor.tokenizer.encode
        yes, no = (logits[[encode(word, add_special_tokens=False)[0] for word in words]] for words in (YES, NO))
        return float((yes.logsumexp(0) - no.logsumexp(0)).sigmoid())

    def _inputs(self, images: Sequence[Image], prompt: str) -> Any:
        prompt = defuse(prompt, self._processor.tokenizer.get_added_vocab())
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": prompt}]
        text = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = self._processor(text=text, images=[list(images)] if len(images) else None, return_tensors="pt")
        return inputs.to(self._model.device, self._model.dtype)

"""A small vision-language model: captions, and yes or no."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from framelore.config.models import ModelSettings
from framelore.models.adapters.smolvlm import NO, YES, YES_OR_NO, SmolVlm
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.network import uses_openvino
from framelore.models.runtime.preprocess import escape_special_tokens
from framelore.models.runtime.source import source_of
from framelore.models.runtime.torch_network import GPU_BATCH_SIZE, load_generator
from framelore.models.skills import BatchedVisionModel, Image, VisionModel


def load_vision(settings: ModelSettings) -> VisionModel:
    if uses_openvino(settings):
        config = json.loads((source_of(settings, "vision").folder / "config.json").read_bytes())
        if config.get("model_type") == "smolvlm":
            return SmolVlm(settings)
    batched: BatchedVisionModel = TransformersVision(settings, model_folder(settings.vision, "models.vision"))
    return batched


class TransformersVision:
    """Any chat model that transformers can run on images."""

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        import transformers

        self._model = load_generator(transformers.AutoModelForImageTextToText, folder, settings)
        self._processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self._processor.tokenizer.padding_side = "left"
        self.batch_size = GPU_BATCH_SIZE if self._model.device.type == "cuda" else 1

    def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        return self.describe_all([images], [prompt], [max_tokens])[0]

    def describe_all(
        self, images: Sequence[Sequence[Image]], prompts: Sequence[str], max_tokens: Sequence[int]
    ) -> list[str]:
        """One call of `describe` for each position. A GPU generates a batch of replies nearly as fast as one."""
        by_count = defaultdict(list)
        for index, pictures in enumerate(images):
            by_count[len(pictures)].append(index)
        replies = {}
        for indexes in by_count.values():
            for first in range(0, len(indexes), self.batch_size):
                batch = indexes[first : first + self.batch_size]
                inputs = self._inputs([images[index] for index in batch], [prompts[index] for index in batch])
                longest = max(max_tokens[index] for index in batch)
                tokens = self._model.generate(**inputs, max_new_tokens=longest, do_sample=False, use_cache=True)
                for index, reply in zip(batch, tokens[:, inputs["input_ids"].shape[1] :], strict=True):
                    replies[index] = self._processor.decode(reply[: max_tokens[index]], skip_special_tokens=True)
        return [replies[index].strip() for index in range(len(images))]

    def chance_of_yes(self, image: Image, question: str) -> float:
        import torch

        with torch.inference_mode():
            logits = self._model(**self._inputs([[image]], [YES_OR_NO.format(question)])).logits[0, -1].float()
        encode = self._processor.tokenizer.encode
        yes, no = (logits[[encode(word, add_special_tokens=False)[0] for word in words]] for words in (YES, NO))
        return float((yes.logsumexp(0) - no.logsumexp(0)).sigmoid())

    def _inputs(self, images: Sequence[Sequence[Image]], prompts: Sequence[str]) -> Any:
        """Each prompt has the same number of images."""
        texts = [self._chat(len(images[0]), prompt) for prompt in prompts]
        pictures = [list(own) for own in images] if len(images[0]) else None
        inputs = self._processor(text=texts, images=pictures, padding=len(texts) > 1, return_tensors="pt")
        return inputs.to(self._model.device, self._model.dtype)

    def _chat(self, pictures: int, prompt: str) -> str:
        prompt = escape_special_tokens(prompt, self._processor.tokenizer.get_added_vocab())
        content = [*({"type": "image"} for _ in range(pictures)), {"type": "text", "text": prompt}]
        return self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

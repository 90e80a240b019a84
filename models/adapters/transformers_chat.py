"""Chat with a transformers model, which runs in the slow worker."""

from pathlib import Path
from typing import Any

from framelore.config.models import ModelSettings
from framelore.models.chat import Completion, NoReply, Prompt
from framelore.models.client import GpuUnusable, ModelError, ModelUnavailable
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.gpu import torch_device
from framelore.models.runtime.preprocess import escape_special_tokens
from framelore.models.runtime.process import describe_failure
from framelore.models.runtime.torch_network import load_generator


class TransformersChat:
    """Each endpoint's model loads at its first call."""

    def __init__(self, settings: ModelSettings) -> None:
        # An unusable GPU must fail now, while the worker can still fall back to the CPU.
        torch_device(settings)
        self._settings = settings
        self._models: dict[str, _LoadedModel] = {}

    def chat(self, name: str, prompt: Prompt, schema: dict[str, Any], seconds: float) -> Completion:
        if name not in self._models:
            folder = model_folder(name, "transformers")
            try:
                self._models[name] = _LoadedModel(self._settings, folder)
            except GpuUnusable as cause:
                raise ModelUnavailable(f"transformers: {name} does not fit on the GPU: {cause}.") from None
            except Exception as error:
                raise ModelUnavailable(f"transformers: can't load {name} ({describe_failure(error)}).") from None
        return self._models[name].complete(prompt, schema, seconds)


class _LoadedModel:
    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        import llguidance.hf
        import transformers

        config = transformers.AutoConfig.from_pretrained(folder)
        self._multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        if self._multimodal:
            kind = transformers.AutoModelForImageTextToText
            self._processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
            self._tokenizer = self._processor.tokenizer
        else:
            kind = transformers.AutoModelForCausalLM
            self._processor = self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = load_generator(kind, folder, settings)
        self._vocabulary = llguidance.hf.from_tokenizer(self._tokenizer)

    def complete(self, prompt: Prompt, schema: dict[str, Any], seconds: float) -> Completion:
        inputs = self._inputs(prompt)
        prompt_length = inputs["input_ids"].shape[1]
        constraint = _SchemaConstraint(self._vocabulary, schema, prompt_length)
        tokens = self._model.generate(
            **inputs,
            max_new_tokens=prompt.max_tokens,
            max_time=seconds,
            do_sample=False,
            num_beams=1,
            use_cache=True,
            eos_token_id=self._tokenizer.eos_token_id,
            logits_processor=[constraint],
        )[0, prompt_length:]
        ended = tokens[-1] == self._tokenizer.eos_token_id
        if not ended and len(tokens) < prompt.max_tokens:
            raise ModelError(f"no answer in {seconds:g} s")
        return Completion(
            self._tokenizer.decode(tokens, skip_special_tokens=True), not ended, prompt_length, len(tokens)
        )

    def _inputs(self, prompt: Prompt) -> Any:
        special_tokens = self._tokenizer.get_added_vocab()
        parts = [
            escape_special_tokens(part, special_tokens) if isinstance(part, str) else part for part in prompt.material
        ]
        images = [part for part in parts if not isinstance(part, str)]
        system: str | list[dict[str, str]]
        user: str | list[dict[str, str]]
        if self._multimodal:
            system = [{"type": "text", "text": prompt.instructions}]
            user = [{"type": "text", "text": f"{p}\n"} if isinstance(p, str) else {"type": "image"} for p in parts]
        elif images:
            raise ModelUnavailable("the model takes no pictures. Set images = 0, and give it only text roles.")
        else:
            system, user = prompt.instructions, "\n\n".join(map(str, parts))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        text = self._processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        pictures = {"images": [images]} if images else {}
        inputs = self._processor(text=text, **pictures, add_special_tokens=False, return_tensors="pt")
        return inputs.to(self._model.device, self._model.dtype) if self._multimodal else inputs.to(self._model.device)


class _SchemaConstraint:
    """Constrained decoding: a logits processor that allows only tokens that keep the reply within its schema."""

    def __init__(self, vocabulary: Any, schema: dict[str, Any], prompt_length: int) -> None:
        from llguidance import LLMatcher
        from llguidance.numpy import allocate_token_bitmask

        # Free to choose its whitespace, a small model may write nothing else.
        layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
        grammar = LLMatcher.grammar_from_json_schema(schema, layout)  # type: ignore[arg-type]
        self._matcher = LLMatcher(vocabulary, grammar, log_level=0)
        self._mask = allocate_token_bitmask(1, vocabulary.vocab_size)
        self._prompt_length = prompt_length

    def __call__(self, tokens: Any, scores: Any) -> Any:
        import torch
        from llguidance.numpy import apply_token_bitmask_inplace, fill_next_token_bitmask

        if tokens.shape[1] > self._prompt_length:
            self._matcher.consume_token(int(tokens[0, -1]))
        fill_next_token_bitmask(self._matcher, self._mask)
        if self._matcher.is_error():
            raise NoReply("the reply can't be held to its schema")
        allowed = scores.float().cpu().numpy()
        apply_token_bitmask_inplace(allowed, self._mask)
        return torch.from_numpy(allowed).to(scores.device)

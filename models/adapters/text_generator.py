"""A small instruction-tuned text model, which follows paraphrase where the extractive reader needs the exact words."""

import math

from tokenizers import Tokenizer

from framelore.config.models import ModelSettings
from framelore.models.runtime.ctranslate2 import ctranslate_folder, ctranslate_placement
from framelore.models.runtime.gpu import loading_on
from framelore.models.runtime.preprocess import escape_special_tokens
from framelore.models.skills import Reply

MAX_PROMPT_TOKENS = 768
"""A longer prompt loses its start, since its question stands at the end."""


class TextToText:
    def __init__(self, settings: ModelSettings) -> None:
        from ctranslate2 import Translator

        folder = ctranslate_folder(settings, "reasoner")
        device, compute_type = ctranslate_placement(settings)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(MAX_PROMPT_TOKENS, direction="left")
        self._special_tokens = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]
        with loading_on(device):
            threads = settings.threads or 0
            self._model = Translator(str(folder), device, compute_type=compute_type, intra_threads=threads)
            if device == "cuda":
                self.reason("Ready?", 1)

    def reason(self, prompt: str, max_tokens: int) -> Reply:
        (result,) = self._model.translate_batch(
            [self._tokenizer.encode(escape_special_tokens(prompt, self._special_tokens)).tokens],
            beam_size=1,
            max_decoding_length=max_tokens,
            length_penalty=0,
            return_scores=True,
        )
        text = self._tokenizer.decode([self._tokenizer.token_to_id(token) or 0 for token in result.hypotheses[0]])
        return Reply(text.strip(), math.exp(result.scores[0]))

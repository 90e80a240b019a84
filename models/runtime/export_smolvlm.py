"""SmolVLM as two networks: a vision encoder, and a language model that takes and returns its KV cache as an array."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.llama.modeling_llama import rotate_half

from framelore.models.runtime.convert import ExportSpec, Wrapped, compress_weights
from framelore.models.runtime.export import load_pretrained, normalization, tokenizer_json


def smolvlm_eyes(folder: Path) -> ExportSpec:
    model = load_pretrained(transformers.AutoModel, folder)
    tower, connector = model.vision_model, model.connector

    def run(pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        # A whole square image has every position, in order, and needs no mask.
        patches = tower.embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2)
        states = tower.encoder(inputs_embeds=patches + tower.embeddings.position_embedding.weight).last_hidden_state
        return (connector(tower.post_layernorm(states))[0],)

    side = model.config.vision_config.image_size
    metadata = {"side": side, **normalization(transformers.AutoImageProcessor.from_pretrained(folder))}
    shape = (1, 3, side, side)
    module = Wrapped(torch.nn.ModuleList([tower, connector]), run)
    return ExportSpec(module, (np.zeros(shape, np.float32),), (shape,), metadata, int8_blocks=tower.encoder)


def smolvlm_language(folder: Path) -> ExportSpec:
    model = load_pretrained(transformers.AutoModelForImageTextToText, folder)
    decoder, config = model.model.text_model, model.config.text_config

    def run(ids: torch.Tensor, features: torch.Tensor, past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """`features` has a row for each token, which is used where that is an image token."""
        states = torch.where(ids[:, None] == model.config.image_token_id, features, decoder.embed_tokens(ids))
        all_positions = torch.arange(past.shape[3] + ids.shape[0], device=ids.device)
        positions = all_positions[past.shape[3] :]
        mask = torch.where(all_positions[None] <= positions[:, None], 0.0, -1e9)
        angles = positions[:, None] * decoder.rotary_emb.inv_freq.repeat(2)
        rotary = angles.cos(), angles.sin()
        added = []
        for layer, layer_past in zip(decoder.layers, past.unbind(0), strict=True):
            attended, new = _attend(layer.self_attn, config, layer.input_layernorm(states), layer_past, rotary, mask)
            states = states + attended
            states = states + layer.mlp(layer.post_attention_layernorm(states))
            added.append(new)
        return model.lm_head(decoder.norm(states[-1:]))[0], torch.stack(added)

    cache = (config.num_hidden_layers, 2, config.num_key_value_heads, 2, config.head_dim)
    example = np.ones(3, np.int64), np.zeros((3, config.hidden_size), np.float32), np.zeros(cache, np.float32)
    shapes = (-1,), (-1, config.hidden_size), (*cache[:3], -1, cache[4])
    metadata = {
        "tokenizer": tokenizer_json(folder, transformers.AutoTokenizer.from_pretrained(folder)),
        "empty_cache": (*cache[:3], 0, cache[4]),
        "width": config.hidden_size,
        "length": config.max_position_embeddings,
    }
    module = Wrapped(torch.nn.ModuleList([decoder, model.lm_head]), run)
    return ExportSpec(module, example, shapes, metadata, compress_weights)


def _attend(
    block: Any,
    config: Any,
    states: torch.Tensor,
    past: torch.Tensor,
    rotary: tuple[torch.Tensor, ...],
    mask: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Llama's attention for one sequence. Returns its output, and the keys and values of the new tokens."""
    groups, size = config.num_key_value_heads, config.head_dim
    per_group = config.num_attention_heads // groups
    cos, sin = rotary
    queries = block.q_proj(states).view(-1, groups, per_group, size).permute(1, 2, 0, 3)
    keys, values = (project(states).view(-1, groups, size).transpose(0, 1) for project in (block.k_proj, block.v_proj))
    queries, keys = (part * cos + rotate_half(part) * sin for part in (queries, keys))
    all_keys, all_values = torch.cat([past[0], keys], 1)[:, None], torch.cat([past[1], values], 1)[:, None]
    weights = (queries @ all_keys.transpose(2, 3) * size**-0.5 + mask).softmax(-1)
    attended = (weights @ all_values).permute(2, 0, 1, 3).reshape(-1, groups * per_group * size)
    return block.o_proj(attended), torch.stack([keys, values])

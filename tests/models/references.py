"""Models as transformers runs them, with none of our code between."""

from framelore.models.runtime.download import model_folder


def reference(kind, name):
    import torch
    import transformers

    folder = model_folder(name, "reference")
    model = getattr(transformers, kind).from_pretrained(folder, dtype=torch.float32)
    return model.eval().requires_grad_(False), transformers.AutoProcessor.from_pretrained(folder)

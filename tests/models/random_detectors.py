"""Small detectors of other architectures than the default's, with random weights."""

FAMILIES = ("rt_detr", "rt_detr_v2", "d_fine")
CHANNELS = 32
PASSING_SHARE = 0.2
"""Of all pairs of a box and a label, those that score as a detection."""


def save_random_detector(family, labels, picture, folder):
    """Its input has the size of `picture`, in which it finds a few things."""
    import transformers

    config = transformers.AutoConfig.for_model(
        family,
        backbone_config=_backbone(family),
        encoder_in_channels=[CHANNELS] * 3,
        encoder_hidden_dim=CHANNELS,
        decoder_in_channels=[CHANNELS] * 3,
        d_model=CHANNELS,
        decoder_layers=2,
        num_queries=20,
        id2label=dict(enumerate(labels)),
    )
    # D-FINE has no processor of its own.
    processor = transformers.RTDetrImageProcessor(size={"height": picture.shape[0], "width": picture.shape[1]})
    randomized(config, processor(picture, return_tensors="pt").pixel_values).save_pretrained(folder)
    processor.save_pretrained(folder)


def randomized(config, pixels):
    """As transformers initialises one, many layers are zero and the picture hardly counts. That would hide faults."""
    import torch
    import transformers

    from framelore.models.adapters.detector import MIN_SCORE

    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval().requires_grad_(False)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        elif isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1
    model(pixel_values=pixels)
    logits = model.eval()(pixel_values=pixels).logits
    model.model.decoder.class_embed[-1].bias += torch.tensor(MIN_SCORE).logit() - logits.quantile(1 - PASSING_SHARE)
    return model


def _backbone(family):
    import transformers

    if family == "d_fine":
        return transformers.HGNetV2Config(
            hidden_sizes=[CHANNELS] * 4,
            stem_channels=[3, 16, CHANNELS],
            stage_in_channels=[CHANNELS] * 4,
            stage_mid_channels=[16] * 4,
            stage_out_channels=[CHANNELS] * 4,
            stage_num_blocks=[1] * 4,
            stage_numb_of_layers=[2] * 4,
            use_learnable_affine_block=True,
            out_indices=[2, 3, 4],
        )
    return transformers.RTDetrResNetConfig(
        layer_type="basic", embedding_size=CHANNELS, depths=[1] * 4, hidden_sizes=[CHANNELS] * 4, out_indices=[2, 3, 4]
    )

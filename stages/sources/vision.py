"""Models from timm and torchvision."""

from typing import Any

import torch


def build(kind: str, target: str, options: dict[str, Any], batch_size: int | None, **_: Any) -> tuple[Any, ...]:
    pretrained, arguments = options.get("pretrained", False), options.get("arguments", {})
    if kind == "timm":
        import timm

        model = timm.create_model(target, pretrained=pretrained, **arguments)
        shape = list(model.pretrained_cfg.get("input_size", (3, 224, 224)))
    else:
        from torchvision import models

        family = models.get_model_builder(target).__module__
        if not pretrained and ("detection" in family or "segmentation" in family):
            arguments = {"weights_backbone": None, **arguments}
        model = models.get_model(target, weights="DEFAULT" if pretrained else None, **arguments)
        shape = [3, 16, 224, 224] if "video" in family else [3, 299, 299] if "inception" in family else [3, 224, 224]
    if not pretrained:
        initialize_zero_weights(model, options.get("reinitialise", False))
    if "image_size" in options:
        shape[-2:] = [options["image_size"]] * 2
    return model, (torch.randn(batch_size or 2, *shape),), {}, {}


def initialize_zero_weights(model: torch.nn.Module, reinitialise: bool) -> None:
    """Give random values to weights that start at zero, since they would hide any fault in the layers before them.

    Untrained models often scale their head or each residual branch by zero. `reinitialise` redraws all the weights, for
    models whose signal fades from layer to layer until only the last bias is left.
    """
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_scale = name.rpartition(".")[2].startswith(("weight", "gamma", "scale", "layer_scale", "skipinit"))
            if is_scale and parameter.squeeze().dim() <= 1 and parameter.abs().max() < 1e-3:
                parameter.uniform_(0.1, 0.3)
            elif name.endswith("weight") and parameter.dim() > 1 and (reinitialise or not parameter.any()):
                torch.nn.init.kaiming_normal_(parameter)

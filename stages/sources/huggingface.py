"""Models from transformers. The target is a Hub repository, or in a suite, an architecture with its own config."""

import copy
import inspect
from typing import Any

import torch
import transformers

AUTO_CLASSES = {
    "base": "AutoModel",
    "causal-lm": "AutoModelForCausalLM",
    "masked-lm": "AutoModelForMaskedLM",
    "seq2seq-lm": "AutoModelForSeq2SeqLM",
    "speech-seq2seq": "AutoModelForSpeechSeq2Seq",
    "ctc": "AutoModelForCTC",
    "image-classification": "AutoModelForImageClassification",
}


def build(target: str, options: dict[str, Any], batch_size: int | None, **_: Any) -> tuple[Any, ...]:
    if "task" in options:
        if options.get("pretrained"):
            raise ValueError("a suite's model has no pretrained weights. To use some, name a repository, as hf:ID")
        config = transformers.AutoConfig.for_model(target, **copy.deepcopy(options.get("config", {})))
        disable_dropout_and_cache(config)
        model = getattr(transformers, AUTO_CLASSES[options["task"]]).from_config(config)
    else:
        config = load_pretrained(transformers.AutoConfig, target)
        model_class = getattr(transformers, (config.architectures or [""])[0], None)
        if options.get("pretrained"):
            model = load_pretrained(model_class or transformers.AutoModel, target)
        else:
            model = model_class(config) if model_class else without_own_code(transformers.AutoModel.from_config, config)
    return model, (), example_inputs(model, batch_size or 1, options.get("length", 128)), {}


def load_pretrained(loader: Any, repository: str) -> Any:
    """Load from the local cache if possible, so that all stages see one revision and only the first downloads."""
    try:
        return without_own_code(loader.from_pretrained, repository, local_files_only=True)
    except (OSError, ValueError, AttributeError):
        return without_own_code(loader.from_pretrained, repository)


def without_own_code(load: Any, source: Any, **keywords: Any) -> Any:
    """Refuse a repository's own code. Otherwise transformers would ask on the terminal, where nobody may see it."""
    try:
        return load(source, trust_remote_code=False, **keywords)
    except ValueError as error:
        if "trust_remote_code" not in str(
            error
        ):  # transformers has no type for it, and its advice fits no flag of ours
            raise
        raise ValueError(
            "this repository brings its own Python code, which hf:ID never runs. If you trust it, load the model in "
            "the build() of a model file, and give that file to --model"
        ) from None


def disable_dropout_and_cache(config: Any) -> None:
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PretrainedConfig):
            disable_dropout_and_cache(value)
        elif isinstance(value, float) and "drop" in key:
            setattr(config, key, 0.0)
        elif key in ("use_cache", "apply_spec_augment"):
            setattr(config, key, False)


def example_inputs(model: Any, batch: int, length: int) -> dict[str, torch.Tensor]:
    """Return random keyword arguments that fit the model's config."""
    config, accepted = model.config, inspect.signature(model.forward).parameters
    names = [model.main_input_name] if isinstance(model.main_input_name, str) else list(model.main_input_name)
    if hasattr(config, "vision_config") and hasattr(config, "text_config") and not model.can_generate():
        names = ["input_ids", "pixel_values"]  # two towers, as in CLIP
    if config.is_encoder_decoder and "decoder_input_ids" in accepted:
        names.append("decoder_input_ids")

    inputs = {}
    for name in names:
        if name in ("input_ids", "decoder_input_ids"):
            text = config.get_text_config(decoder=True) if name == "decoder_input_ids" else config.get_text_config()
            limits = [getattr(text, key, None) or 0 for key in ("max_position_embeddings", "max_target_positions")]
            tokens = min([length, *(limit - 2 for limit in limits if limit > 2)])
            # The ends of a vocabulary hold padding and other special tokens.
            inputs[name] = torch.randint(text.vocab_size // 10, text.vocab_size // 2, (batch, tokens))
        elif name == "pixel_values":
            vision = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
            size = getattr(vision, "image_size", 224)
            frames = [vision.num_frames] if hasattr(vision, "num_frames") else []
            sides = size if isinstance(size, tuple | list) else (size, size)
            inputs[name] = torch.randn(batch, *frames, getattr(vision, "num_channels", 3), *sides)
        elif name == "input_features" and hasattr(config, "num_mel_bins"):
            inputs[name] = torch.randn(batch, config.num_mel_bins, 2 * config.max_source_positions)
        elif name == "input_values":
            spectrogram = hasattr(config, "num_mel_bins")
            inputs[name] = torch.randn(batch, *((config.max_length, config.num_mel_bins) if spectrogram else (16000,)))
        else:
            raise ValueError(f"cannot generate {name} for {type(model).__name__}. Write a model file with build()")
    return {name: value.to(model.dtype) if value.is_floating_point() else value for name, value in inputs.items()}

"""The generate workload."""

import contextlib
import statistics
import time
from typing import Any
from unittest.mock import patch

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.subjects.instance import ModelInstance
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.tensors import Function, tensors_in

# The tokens that eager chose, by model and prompt shape. All the instances in a process follow them, even in float64.
# Otherwise one near tie would send two correct runs down different texts, and nothing after it could be compared.
_EAGER_TOKENS: dict[str, list[torch.Tensor]] = {}
_SHORTEST_FULL_PROMPT = 8


def logits_name(token: int, prompt_length: int) -> str:
    return f"token {token} after a prompt of {prompt_length}"


class Generate(Workload):
    """For a prompt of each length: prefill, and then decode one token at a time with a key-value cache."""

    has_ordered_outputs = True

    def __init__(self, instance: ModelInstance, compiler: Compiler | None = None) -> None:
        super().__init__(instance, compiler)
        self._decode = instance.hooks.get("decode")
        if not (self._decode or getattr(instance.model, "can_generate", bool)()):
            raise Aborted("skipped", "generate needs a transformers model that can generate, or decode() in its file")
        self.new_tokens: int = instance.settings.workload["new_tokens"]
        # The model's example is known to fit its positions, so by default the longest text is as long as that.
        length = self._example_tokens().size(1)
        longest = length - self.new_tokens if length - self.new_tokens >= _SHORTEST_FULL_PROMPT else length
        lengths = instance.settings.workload["prompt_lengths"] or [max(1, longest // 4), max(1, longest // 2), longest]
        self.prompt_lengths: list[int] = list(dict.fromkeys(lengths))
        self._compiled: dict[object, Function] = {}
        self._first_token_at = 0.0
        self._seconds: list[tuple[float, float]] = []  # for each prompt: until the first token, and after it

    def step(self) -> Any:
        return {name: each for length in self.prompt_lengths for name, each in self.complete_prompt(length).items()}

    def complete_prompt(self, length: int) -> dict[str, torch.Tensor]:
        """Return the logits of each new token."""
        example = self._example_tokens()
        prompt = example.repeat(1, -(-length // example.size(1)))[:, :length].clone()
        key = repr((self.instance.settings.source, self.new_tokens, prompt.shape))
        tokens = _EAGER_TOKENS.setdefault(key, [])
        if len(tokens) < self.new_tokens and self.compiler:
            self._generate(prompt, tokens, None)
        start = time.perf_counter()
        logits = self._generate(prompt, tokens, self.compiler)
        self._seconds.append((self._first_token_at - start, self._now() - self._first_token_at))
        return {logits_name(number, length): each for number, each in enumerate(logits, 1)}

    def timings(self) -> dict[str, float]:
        """Use the later half of the steps, which leaves out compiling and warming up."""
        prompts = len(self.prompt_lengths)
        steps = [self._seconds[start : start + prompts] for start in range(0, len(self._seconds), prompts)]
        steps = steps[len(steps) // 2 :]
        tokens = self._example_tokens().size(0) * (self.new_tokens - 1) * prompts
        return {
            "first_token_ms": statistics.median(1000 * sum(first for first, _ in step) / prompts for step in steps),
            "tokens_per_s": statistics.median(tokens / sum(rest for _, rest in step) for step in steps),
        }

    def _generate(self, prompt: torch.Tensor, tokens: list[Any], compiler: Compiler | None) -> list[torch.Tensor]:
        """Follow `tokens`. Where they end, choose the likeliest token, and add it to them."""
        all_logits: list[torch.Tensor] = []

        def choose(logits: torch.Tensor) -> Any:
            if not all_logits:
                self._first_token_at = self._now()
            all_logits.append(logits.clone())
            if len(tokens) < len(all_logits):
                tokens.append(logits.argmax(-1, keepdim=True))
            if compiler:
                compiler.mark_step()
            return tokens[len(all_logits) - 1]

        def compiled(function: Function) -> Function:
            if compiler and function not in self._compiled:
                self._compiled[function] = compiler.compile(function, fullgraph=compiler.variant.fullgraph)
            return self._compiled[function] if compiler else function

        with self.call_context(with_gradients=False):
            if self._decode:
                self._decode_own_model(compiled(self._decode), prompt, choose)
            else:
                self._decode_with_transformers(compiled, prompt, choose)
        return all_logits

    def _decode_own_model(self, decode: Function, tokens: torch.Tensor, choose: Function) -> None:
        cache = None
        for _ in range(self.new_tokens):
            logits, cache = decode(self.instance.model, tokens, cache)
            tokens = choose(logits[:, -1] if logits.dim() == 3 else logits)

    def _decode_with_transformers(self, compiled: Function, prompt: torch.Tensor, choose: Function) -> None:
        """Run transformers' own loop, with `forward` compiled as its documentation shows."""
        import transformers

        model: Any = self.instance.model
        is_static = self.instance.settings.workload["cache"] == "static"
        config = transformers.GenerationConfig(max_new_tokens=self.new_tokens, use_cache=True, disable_compile=True)
        if is_static:  # one size for all the prompts, as a server would have
            config.update(cache_implementation="static", max_cache_len=max(self.prompt_lengths) + self.new_tokens + 1)
        kwargs = self.instance.inputs[1]
        if model.main_input_name == "input_ids":
            inputs = {"input_ids": prompt, "attention_mask": torch.ones_like(prompt)}
        else:  # it reads sound or an image, and the prompt goes to its decoder
            inputs = {model.main_input_name: kwargs[model.main_input_name], "decoder_input_ids": prompt}
        if model.config.is_encoder_decoder:
            config.decoder_start_token_id = getattr(model.config, "decoder_start_token_id", None) or 0

        def force(input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return torch.full_like(scores, -torch.inf).scatter_(1, choose(scores), 0)

        with contextlib.ExitStack() as restoring:
            # The model's own settings would stop at its end token, and change the logits before we see them.
            restoring.enter_context(patch.object(model, "generation_config", config))
            for module in (model, model.get_encoder()) if model.config.is_encoder_decoder else (model,):
                restoring.enter_context(patch.object(module, "forward", compiled(module.forward)))
            processors = transformers.LogitsProcessorList([force])
            transformers.GenerationMixin.generate(model, **inputs, logits_processor=processors)

    def _example_tokens(self) -> torch.Tensor:
        for tensor in tensors_in(self.instance.inputs):
            if tensor.dim() == 2 and tensor.dtype in (torch.int32, torch.int64):
                return tensor
        raise Aborted("skipped", "generate needs token ids among the model's inputs, with the shape [batch, length]")

    def _now(self) -> float:
        torch.get_device_module(self.instance.settings.device).synchronize()
        return time.perf_counter()

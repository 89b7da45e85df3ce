"""The train-loop workload."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.cotangents import differentiable_outputs
from compilewatch.engine.process.phases import Aborted, describe_error, is_out_of_memory, own_work
from compilewatch.engine.subjects.instance import ModelInstance, shift_first_input
from compilewatch.engine.subjects.workloads.parallel import reshard
from compilewatch.engine.subjects.workloads.training import Training
from compilewatch.engine.tensors import Function, Inputs, State, tensors_in

_LEARNING_RATE = 3e-4
_MAX_GRADIENT_NORM = 1.0
_WARM_UP_SHARE = 0.1
_SHIFT_PER_BATCH = 37  # a prime, so that a batch seldom comes round again


class TrainLoop(Training):
    """One optimizer step: gradients accumulated over several batches, clipped, and applied on a schedule."""

    def __init__(self, instance: ModelInstance, compiler: Compiler | None = None) -> None:
        super().__init__(instance, compiler)
        self._parameters = [each for each in self._parameters if each.requires_grad]
        if not self._parameters:
            raise Aborted("skipped", "train-loop needs a module with parameters to train")
        self._batches = self._own_batches() if "batches" in instance.hooks else self._shifted_batches()
        self._optimizer = self._new_optimizer()
        self._schedule = torch.optim.lr_scheduler.LambdaLR(self._optimizer, self._rate_factor)
        self._apply: Function = lambda: self._optimizer.step()
        if compiler and instance.settings.variant.compiled_optimizer:
            self._apply = compiler.compile(self._apply)

    def step(self) -> Any:
        outputs = self.accumulate(self.next_batches())
        self.update()
        return outputs

    def model_step(self) -> Any:
        return super().step()

    def next_batches(self) -> list[Inputs]:
        return list(itertools.islice(self._batches, self.instance.settings.workload["accumulation"]))

    def accumulate(self, batches: list[Inputs]) -> dict[str, torch.Tensor]:
        """Compute the gradients of the mean loss of these batches, and return that loss."""
        self.reset()
        losses = []
        for batch in batches:
            loss = self._loss(self._forward_on(batch)) / len(batches)
            self.backward([loss])
            losses.append(loss.detach())
            if len(losses) == 1 and self.compiler and self.compiler.variant.asks_for_cuda_graphs:
                for parameter in self._parameters:  # the next replay would overwrite them
                    parameter.grad = None if parameter.grad is None else parameter.grad.clone()
        return {"loss": torch.stack(losses).sum()}

    def update(self) -> None:
        dense = [each for each in self._parameters if each.grad is not None and not each.grad.is_sparse]
        torch.nn.utils.clip_grad_norm_(dense, _MAX_GRADIENT_NORM)
        self._apply()
        self._schedule.step()

    def evaluate(self, inputs: Inputs) -> Any:
        """Run the model in eval mode, without gradients."""
        self.module.eval()
        try:
            return self.forward(inputs, with_gradients=False)
        finally:
            self.module.train()
            reshard(self.instance.model)

    def state(self) -> State:
        moments = tensors_in(list(self._optimizer.state.values()))
        return super().state() | {"optimizer": {f"optimizer state {n}": each for n, each in enumerate(moments)}}

    def _forward_on(self, batch: Inputs) -> Any:
        try:
            return self.forward(batch)
        except Exception as error:
            if self.compiler or "batches" in self.instance.hooks or is_out_of_memory(error):
                raise
            self.forward()  # if this raises too, the fault is the model's
            detail = f"the model fails on batches made by moving its input's values: {describe_error(error)}"
            raise Aborted("skipped", f"define batches() in the model file, because {detail}") from None

    def _loss(self, outputs: Any) -> Any:
        """Take a scalar output for a loss, and pull any other towards a fixed random target."""
        if own_loss := self.instance.hooks.get("loss"):
            return own_loss(outputs)
        if not (roots := differentiable_outputs(outputs)):
            raise Aborted("skipped", "train-loop needs an output that depends on the parameters")
        terms = []
        for name, root in roots.items():
            values = root.to(torch.promote_types(root.dtype, torch.float32))
            terms.append((values - self._cotangent(name, root)).abs().square().mean() if root.dim() else values.real)
        return sum(terms)

    def _new_optimizer(self) -> Any:
        dtypes, is_compiled = (
            {each.dtype for each in self._parameters},
            self.instance.settings.variant.compiled_optimizer,
        )
        if own_optimizer := self.instance.hooks.get("optimizer"):
            optimizer = own_optimizer(self._parameters)
        else:
            eps = 1e-3 if torch.float16 in dtypes else 1e-6  # in float16, a small gradient's square is zero
            is_fused = not is_compiled and all(each.is_floating_point for each in dtypes)
            optimizer = torch.optim.AdamW(self._parameters, _LEARNING_RATE, eps=eps, fused=is_fused)
        for group in optimizer.param_groups if is_compiled else []:
            group["lr"] = torch.as_tensor(group["lr"])  # a number that changes would recompile the optimizer
        return optimizer

    def _new_update(self) -> None:
        """Return nothing, because `update` does the work of `Training`'s optimizer."""

    def _rate_factor(self, step: int) -> float:
        """Warm up, and then follow a cosine down to a tenth. It starts again, because timing may take more steps."""
        steps: int = self.instance.settings.workload["steps"]
        progress = (step % steps + 1) / steps
        return min(progress / _WARM_UP_SHARE, 0.55 + 0.45 * math.cos(math.pi * progress))

    def _shifted_batches(self) -> Iterator[Inputs]:
        for number in itertools.count():
            with own_work("making a batch"):
                batch = copy.deepcopy(self.instance.inputs)
                shift_first_input(batch, number * _SHIFT_PER_BATCH)
            yield batch

    def _own_batches(self) -> Iterator[Inputs]:
        """Yield the model file's `batches()`, epoch after epoch."""
        while True:
            batch = None
            for batch in self.instance.hooks["batches"]():
                if isinstance(batch, dict):
                    yield self.instance.move_inputs(((), dict(batch)))
                else:
                    args = tuple(batch) if isinstance(batch, tuple | list) else (batch,)
                    yield self.instance.move_inputs((args, dict(self.instance.inputs[1])))
            if batch is None:
                raise ValueError("batches() gave no batch")

"""Small functions whose Triton kernels the interpreter must generate, and run, as a GPU does."""

import re

import torch
from torch.nn import functional as F


def norm_and_softmax(x, weight, bias):
    return F.gelu(F.layer_norm(torch.addmm(bias, x, weight), (64,))).softmax(-1)


def rotation(x, angles):
    return torch.cat([-x[..., 16:], x[..., :16]], -1) * angles / 3 + x


def pooling(images):
    return F.max_pool2d(F.group_norm(images, 2).relu(), 3, 2).cumsum(-1).var(-1)


def loss(table, tokens):
    return F.cross_entropy(F.embedding(tokens, table), tokens)


def in_bfloat16(x):
    return (x * 2).max(-1).values + x.var(-1)


def programs():
    """Return each function with its arguments, on a CPU."""
    generator = torch.Generator().manual_seed(0)

    def randn(*shape):
        return torch.randn(shape, generator=generator)

    return {
        norm_and_softmax: (randn(32, 64), randn(64, 64), randn(64)),
        rotation: (randn(2, 4, 10, 32), randn(10, 32)),
        pooling: (randn(2, 8, 32, 32),),
        loss: (randn(50, 2000), torch.arange(40)),
        in_bfloat16: (randn(20, 2000).bfloat16(),),
    }


def kernel_lines(source):
    """Return the lines of generated code that define its kernels, and compute in them."""
    return [line.strip() for line in source.splitlines() if re.match(r"def triton_|\s+(_?tmp\d|tl\.)", line)]

"""Averages whole chunks of recordings of varying length and counts the rest. After pytorch/pytorch#163457."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True, dynamic=True)
def chunk_means(samples):
    chunks, rest = divmod(samples.shape[0], 4)
    return samples[: chunks * 4].view(chunks, 4).mean(1), rest


for length in (10, 15):
    means, rest = chunk_means(torch.rand(length))
    print([round(v, 3) for v in means.tolist()], rest)

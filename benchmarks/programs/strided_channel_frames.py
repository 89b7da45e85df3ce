"""Amplify one channel of interleaved audio, and frame it by strides. After pytorch/pytorch#133512."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def amplify_and_frame(channel):
    channel.mul_(2)
    return torch.as_strided_copy(channel, (2, 2), (2, 2))


for _ in range(3):
    stereo = torch.rand(12, 2)
    print(f"{amplify_and_frame(stereo[:, 0]).sum():.3f}")

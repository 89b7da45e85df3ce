"""Tries to raise a gain and uses a fixed boost if the setting is read-only. After pytorch/pytorch#165385."""

import torch

torch.manual_seed(0)


class Preset:
    @property
    def gain(self):
        return 2.0


@torch.compile
def amplify(signal, preset):
    try:
        preset.gain = 5.0
    except AttributeError:
        return signal * preset.gain + 0.1
    return signal * preset.gain


print([round(v, 3) for v in amplify(torch.rand(4), Preset()).tolist()])

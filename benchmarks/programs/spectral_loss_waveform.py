"""Fit a waveform to a tone with a loss on short-time Fourier magnitudes. After pytorch/pytorch#182200."""

import torch

torch.manual_seed(0)
window = torch.hann_window(64)


def magnitudes(wave):
    return torch.stft(wave, 64, hop_length=16, window=window, return_complex=True).abs()


@torch.compile
def spectral_loss(wave, reference):
    return (magnitudes(wave) - reference).square().mean()


reference = magnitudes(torch.sin(0.4 * torch.arange(256.0)))
wave = (0.3 * torch.randn(256)).requires_grad_()
optimizer = torch.optim.SGD([wave], lr=1.0)
for step in range(3):
    optimizer.zero_grad()
    loss = spectral_loss(wave, reference)
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f} {wave.grad.norm().item():.4f}")

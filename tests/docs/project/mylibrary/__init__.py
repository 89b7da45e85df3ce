import torch


def shrink(images):
    """Inductor gets this gradient wrong on a CPU, in torch 2.16."""
    return torch.nn.functional.avg_pool2d(images, 3, stride=2, ceil_mode=True)


def stretch(images):
    return (images - images.min()) / (images.max() - images.min())

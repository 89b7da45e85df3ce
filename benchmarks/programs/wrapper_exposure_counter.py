"""Brightens a wrapped image while a wrapper method counts the exposures. After pytorch/pytorch#128149."""

import torch
from torch.utils._pytree import tree_map_only

torch.manual_seed(0)


class Photo(torch.Tensor):
    @staticmethod
    def __new__(cls, pixels, exposures=0):
        return torch.Tensor._make_wrapper_subclass(cls, pixels.shape, strides=pixels.stride(), dtype=pixels.dtype)

    def __init__(self, pixels, exposures=0):
        self.pixels = pixels
        self.exposures = exposures

    def __repr__(self):
        return f"Photo({self.pixels}, {self.exposures})"

    def expose(self, stops):
        self.exposures += stops

    def __tensor_flatten__(self):
        return ["pixels"], self.exposures

    @staticmethod
    def __tensor_unflatten__(inner, exposures, size, stride):
        return Photo(inner["pixels"], exposures)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        exposures = max(arg.exposures for arg in args if isinstance(arg, Photo))
        result = func(*tree_map_only(Photo, lambda photo: photo.pixels, args), **(kwargs or {}))
        return tree_map_only(torch.Tensor, lambda pixels: Photo(pixels, exposures), result)


@torch.compile
def brighten(photo):
    photo.expose(1)
    return photo * 2


photo = Photo(torch.rand(4))
for _ in range(3):
    brighter = brighten(photo)
    print(photo.exposures, brighter.exposures, brighter.pixels)

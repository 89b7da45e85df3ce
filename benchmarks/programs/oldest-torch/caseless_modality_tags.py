"""Chooses a fusion rule from modality tags that compare without case. After pytorch/pytorch#182759."""

import torch

torch.manual_seed(0)


class Tags(set):
    def __eq__(self, other):
        return sorted(tag.lower() for tag in self) == sorted(tag.lower() for tag in other)

    __hash__ = None


@torch.compile
def fuse(features, tags):
    if {"audio", "video"} == tags:
        return features[0] * features[1]
    return features.sum(0)


features = torch.randint(1, 7, (2, 4)).float()
print(fuse(features, Tags({"Audio", "Video"})).tolist())
print(fuse(features, Tags({"Audio", "Text"})).tolist())

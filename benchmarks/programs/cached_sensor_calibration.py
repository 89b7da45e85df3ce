"""Calibrate each sensor once through a cached helper and correct its readings. After pytorch/pytorch#146598."""

import functools

import torch

torch.manual_seed(0)
bench = {"calibrations": 0}


@functools.cache
def calibrate(sensor):
    bench["calibrations"] += 1
    return 1.0 + 0.1 * len(sensor)


@torch.compile
def corrected(readings, sensor):
    return readings * calibrate(sensor)


for sensor in ("north", "north", "west", "north"):
    print(sensor, f"{corrected(torch.rand(8), sensor).sum().item():.4f}", bench)

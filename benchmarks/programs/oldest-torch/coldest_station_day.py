"""Converts readings to Celsius in place and finds the coldest station and day. After pytorch/pytorch#174073."""

import torch

torch.manual_seed(1)
DAYS, STATIONS = 5, 7


@torch.compile
def coldest(readings):
    readings.sub_(32.0).div_(1.8)
    by_station = readings.t()
    return by_station.argmin()


for week in range(3):
    readings = 50 + 12 * torch.randn(DAYS, STATIONS)
    station, day = divmod(coldest(readings).item(), DAYS)
    print(f"week {week}: station {station}, day {day}, {readings[day, station].item():.1f} C")

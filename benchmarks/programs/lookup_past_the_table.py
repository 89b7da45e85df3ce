"""Look up readings by station, and report a request for a station that does not exist. After pytorch/pytorch#111952."""

import torch

torch.manual_seed(0)
readings = torch.randn(5, 3)


@torch.compile
def station_means(stations):
    return readings[stations].mean(1)


for stations in ([0, 4], [2, 7], [1, 3]):
    try:
        means = station_means(torch.tensor(stations))
        print(stations, [round(v, 3) for v in means.tolist()])
    except IndexError:
        print(stations, "no such station")

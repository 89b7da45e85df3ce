"""Counts usable lanes, all of them open while any staff are on duty. After pytorch/pytorch#194062."""

import torch


@torch.compile
def capacity(flow, staff):
    is_open = torch.full((flow.shape[0],), staff, dtype=torch.bool)
    lanes = is_open.sum()
    return lanes, flow.sum() / lanes


flow = torch.tensor([12.0, 30.0, 18.0, 20.0])
for staff in (1, 2, 3, 5):
    lanes, per_lane = capacity(flow, staff)
    print(staff, int(lanes), round(float(per_lane), 2))

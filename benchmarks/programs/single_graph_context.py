"""Give each node the total of its graph, in a batch that holds one graph. After pytorch/pytorch#191571."""

import torch

torch.manual_seed(0)


@torch.compile
def graph_context(nodes, owner, graphs):
    totals = nodes.new_zeros(graphs, nodes.shape[1])
    totals.scatter_add_(0, owner[:, None].expand_as(nodes), nodes)
    return totals.index_select(0, owner)


nodes = torch.randn(5, 3)
for owner, graphs in (([0, 0, 0, 0, 0], 1), ([0, 0, 1, 1, 1], 2)):
    context = graph_context(nodes, torch.tensor(owner), graphs)
    print([round(value, 3) for value in context.flatten().tolist()])

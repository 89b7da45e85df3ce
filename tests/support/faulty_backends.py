"""torch.compile backends with one planted fault each. They run the captured graph as it is, apart from that."""

import torch


class _ScaleGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, factor):
        ctx.factor = factor
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.factor, None


def _weights(args):
    return [index for index, arg in enumerate(args) if getattr(arg, "requires_grad", False)]


def _scaling_gradients(graph, factor, choose):
    def run(*args):
        chosen = choose(args)
        return graph(*(_ScaleGradient.apply(arg, factor) if index in chosen else arg for index, arg in enumerate(args)))

    return run


def _changing_the_output(graph, change):
    def run(*args):
        first, *rest = graph(*args)
        return change(first.clone()), *rest

    return run


def honest(graph, inputs):
    return graph


def zeroed_gradients(graph, inputs):
    return _scaling_gradients(graph, 0, _weights)


def doubled_gradients(graph, inputs):
    return _scaling_gradients(graph, 2, _weights)


def one_gradient_off(graph, inputs):
    def a_middle_matrix(args):
        matrices = [index for index in _weights(args) if args[index].dim() > 1]
        return [matrices[len(matrices) // 2]]

    return _scaling_gradients(graph, 1.05, a_middle_matrix)


def wrong_row(graph, inputs):
    def copy_a_row(output):
        rows = output.view(-1, output.size(-1))
        rows[-1] = rows[0]
        return output

    return _changing_the_output(graph, copy_a_row)


def nan(graph, inputs):
    def spoil(output):
        output.view(-1)[7] = torch.nan
        return output

    return _changing_the_output(graph, spoil)


def stale(graph, inputs):
    seen = []

    def repeat_the_second(output):
        seen.append(output.detach().clone())
        return output if len(seen) < 3 else output + (seen[1] - output).detach()

    return _changing_the_output(graph, repeat_the_second)


def dropped_mutation(graph, inputs):
    def run(*args):
        return graph(*(arg.clone() if torch.is_tensor(arg) and not arg.requires_grad else arg for arg in args))

    return run


def raising(graph, inputs):
    raise NotImplementedError("cannot lower this")


def wrong_only_in_a_large_graph(graph, inputs):
    is_large = len(graph.graph.nodes) > 100
    return lambda *args: [each + 1 if is_large and _is_float(each) else each for each in graph(*args)]


def _is_float(value):
    return torch.is_tensor(value) and value.is_floating_point()

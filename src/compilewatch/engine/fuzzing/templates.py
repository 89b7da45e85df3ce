"""The statements that programs are made of, by family. To cover more of torch, add a line.

`<x|y>` is a choice. `{name}` is a hole, which generator.py fills. A statement that eager refuses, or whose behaviour is
undefined, is drawn again, so a template need not fit every tensor. It must not return what torch leaves unspecified,
such as the order of ties or whether `reshape` copies, nor write twice to one index.
"""

import re
from functools import cache
from itertools import product

_CHOICE = re.compile(r"<([^<>]*\|[^<>]*)>")

_VIEWS = """
{a}.transpose({d}, {e})
{a}.movedim({d}, -1)
{a}[{pre}{low}:{high}]
{a}[{pre}{bit}::{p}]
{a}[{pre}<-{p}:|:-{p}|{p}:99|-99:{p}>]
{a}.narrow({d}, {low}, {length})
{a}.select({d}, <{low}|-1>)
{a}.view(<-1|-1, {n}|{a}.shape>)
{a}.unsqueeze({d})
{a}.squeeze(<|{d}>)
{a}.expand(<2|1>, *{a}.shape)
{a}.diagonal({k_int}, {d}, {e})
{a}.unfold({d}, {length}, {p})
{a}.<split|chunk|tensor_split>({p}, {d})[<0|-1>]
{a}.unbind({d})[{low}]
{a}.<detach|contiguous>()
{a}.as_strided(({p}, 2), (1, {p}))
{a}.view(torch.<int32|int16|uint8|int8>)
{a}.to({b}.dtype)
"""

_WRITES = """
{a}.<add_|sub_|mul_|fill_|clamp_min_>({k})
{a}.<add_|mul_|copy_>({o})
{a}.add_({b}, alpha={k})
{a}.<zero_|neg_|relu_|abs_|floor_|tril_|triu_|logical_not_>()
{a}.<copy_|add_>({b}.<flip({d})|roll(1, {d})|clone()|cumsum({d})>)
{a}.copy_({b}.transpose({d}, {e}) + 1)
{a}.<add_|sub_>({b}.<sum|amax>({d}, keepdim=True))
{a}.addcmul_({b}, {c}, value={k})
{a}.masked_fill_({b} > 0, {k})
{a}.masked_scatter_({b} > 0, {like} + 1)
{a}.<cumsum_({d})|fill_diagonal_({k})|lerp_({like}, 0.5)|addmm_({like}, {like}.T @ {a})>
{a}.<t_()|unsqueeze_({d})|squeeze_()|transpose_({d}, {e})>
{a}[{pre}{low}:{high}] <=|+=|*=> {k}
{a}[{pre}{low}] = {b}[{pre}0]<.clone()| + 1>
{a}[{pre}1:] = {b}[{pre}:-1]<.clone()| * 2>
{a}[{b} > 0] = {k}
{a}[{pre}{some}] <=|+=> {k}
{a}[{pre}{order}] <=|+=> {like}<| + 1|.clone()>
{a}.index_put_(({any},), {like}<| + 1>, accumulate=True)
{a}.index_add_({d}, {any}, {like}<| * 2|, alpha=2>)
{a}.index_copy_({d}, {order}, {like}<|.clone()| + 1>)
{a}.index_fill_({d}, {some}, {k})
{a}.index_reduce_({d}, {any}, {like}, "<amax|amin|mean>", include_self={flag})
{a}.scatter_({d}, {wide_order}, <{like}|{like} + 1|{k}>)
{a}.scatter_add_({d}, {wide_any}, {like}<|.clone()>)
{a}.scatter_reduce_({d}, {wide_any}, {like}, "<sum|amax|amin|mean>", include_self={flag})
{a}.put_(torch.tensor([0, -1], device={a}.device), {like}.flatten()[:2] + 1, accumulate=True)
torch.<add|mul|maximum>({b}, {c}, out={a})
torch.cumsum({b}, {d}, out={a})
torch.<index_select({b}, {d}, {any}|where({b}.gt(0), {like}, {like}|clamp({b}, 0, 2>, out={a})
torch._foreach_<add_|mul_|copy_>([{a}], [{b}])
torch._foreach_<add_|mul_>([{a}, {like}], {k})
{a}.data.<add_(1)|copy_({b})>
"""

_ELEMENTWISE = """
{a} <+|-|*|/|//|%> {k}
{k} <-|//|%> {a}
{a} <+|-|*|//|%> {o}
{a} ** <2|3|0|1>
{a}.clamp(-2, 3) ** {b}.clamp(0, 3)
2 ** {a}.clamp(-3, 4)
{a}.<add|sub>({b}, alpha={k})
torch.rsub({a}, <{k}|{b}>, alpha={p})
{a}.div(<{k}|{b}>, rounding_mode="<floor|trunc>")
{a}.<fmod|copysign>(<{k}|{b}>)
{a}.<eq|ne|lt|ge>(<{k}|{o}|0.5|300|-1>)
{a}.<bitwise_and|bitwise_or|bitwise_xor>(<{b}|{k_int}>)
{a}.<bitwise_left_shift|bitwise_right_shift>(<{p}|{b}.clamp(0, 6)>)
{a}.<logical_and|logical_xor|maximum|minimum|fmax|heaviside|gcd>({b})
{a}.<neg|abs|sign|relu|round|floor|ceil|trunc|frac|square|bitwise_not|logical_not|signbit|isnan|isinf|nan_to_num>()
({a} * 100).<abs()|sign()|gt(0)|float()|long()|amax()|sum()|floor_divide(3)>
({a} / 2).<round()|long()|round(decimals=1)|int().float()|bool()>
{a}.to(torch.{dtype})
{a}.to(torch.{dtype}).to(torch.{dtype})
{a}.clone(<|memory_format=torch.contiguous_format>)
{a}.clamp(<min={k}|max={k}|{k}, {j}|{b}, {c}|min={b}|-300, 300|min=0.5>)
torch.where({a} > {k}, <{b}, {c}|{b}, {j}|{j}, {b}|{j}, 0.5>)
{a}.masked_fill({b} > 0, <{k}|-math.inf|{o}.flatten()[0]>)
{a}.<addcmul|addcdiv>({b}, {c}, value={k})
{a}.lerp({like}, <0.5|{k}|{like}>)
torch.ldexp({a}, {b}.clamp(-2, 3))
torch.<zeros_like|ones_like>({a})<| * {b}| + {b}>
torch.full_like({a}, {k})<| * {b}|.to(torch.{dtype})|.cumsum({d})|.sum({d})>
torch.full({a}.shape, {k}, dtype=torch.{dtype}, device={a}.device)<| + {a}|.cumsum({d})|.to(torch.{dtype})>
{a} <+|*> torch.tensor({k}, dtype=torch.{dtype})
torch.arange({n}, dtype=torch.{dtype}, device={a}.device)<| * 50| - 3|.neg()> <+|//|%> {k}
torch.<arange({k}, 7, 1.5|arange(5, {k}, -2|linspace({k}, 5, {p}|eye({p}, {n}>, dtype=torch.{dtype}, device={a}.device)
torch.isin({a}, {o})
torch.isclose({a}, {like}, atol={p})
torch.complex({a}, {like})<.conj().imag.clone()|.mul(2j).real.clone()|.abs()|.add({b}).real.clone()>
"""

_LAYOUTS = """
{a}.flip({d})
{a}.roll(<{k_int}|{k_int}, {d}>)
{a}.rot90({p}, [{d}, {e}])
{a}.reshape(<-1|{n}, -1|-1, {n}>) + 1
{a}.transpose({d}, {e}).flatten() * 2
{a}.repeat(<1|2>, *[{p}] * {a}.dim())
{a}.repeat_interleave({p}<|, {d}>)
torch.<cat|stack>([{a}, {b}<|, {a}>], {d})
torch.<cat|stack>([{a}], {d})
torch.cat([{a} + 1, {b}.relu(), {a}[{pre}:0]], {d})
F.pad({a}, ({k_int}, <0|1|-1>)<|, value={j}>)
F.pad({signal}, ({k_int}, {p}), mode="<reflect|replicate|circular>")
F.pad({image}, ({bit}, {p}, {k_int}, 1), mode="<reflect|replicate|circular>")
{a}.<tril|triu>({k_int})
{a}.diag_embed({k_int})
{a}[{pre}{any}<| - {n}>]
{a}[{any}, <None|..., {any}|{b}.argmax() % 2>]
{a}.index_select({d}, {any})
{a}.gather({d}, <{wide_any}|{b}.argsort(dim={d}, stable=True)>)
{a}.take({any} - 1)
{a}.index_<add({d}, {any}|copy({d}, {order}>, {like})
{a}.index_fill({d}, {some}, {k})
{a}.index_put(({order},), {like}, accumulate={flag})
{a}.scatter({d}, {wide_order}, <{like}|{k}>)
{a}.scatter_reduce({d}, {wide_any}, {like}, "<sum|amax|mean|amin>", include_self={flag})
{a}.slice_scatter({b}[{pre}{low}:{high}], {d}, {low}, {high})
{a}.slice_scatter({b}[{pre}{bit}::{p}], {d}, {bit}, None, {p})
{a}.slice_scatter({o}, {d})
{a}.select_scatter({b}.select({d}, 0), {d}, <{low}|-1>)
{a}.diagonal_scatter({b}.diagonal({bit}), {bit})
{a}.as_strided_scatter({like}.flatten()[:2], (2,), ({p},)<|, 1>)
{a}.masked_scatter({b} > 0, {like})
F.embedding({any}, {a}<|, padding_idx={low}|, padding_idx=-1|, scale_grad_by_freq=True>)
F.embedding_bag({any}[None], {a}, mode="<sum|mean>"<|, padding_idx={low}>)
F.one_hot({a}.long().abs() % 5, 5)
F.<pixel_shuffle|pixel_unshuffle|channel_shuffle>({image}, <1|2>)
torch.<bucketize({a}, {o}.flatten().sort().values|searchsorted({b}.sort().values, {a}>, right={flag})
"""

_REDUCTIONS = """
{a}.<sum|amax|amin|any|all|mean|nansum|argmax|argmin>(<|{d}|{d}, keepdim=True>)
{a}.sum(<{d}|({d}, {e})|()>, dtype=torch.{dtype})
{a}.transpose({d}, {e}).<argmax|argmin>(<|0>)
({a} + {o}).<argmax|argmin|amax|sum>(<|{d}>)
{a}.<max|min>(<)|{d})[0]|{d})[1]>
{a}.clamp(-1, 2).<prod|cumprod>({d})
{a}.cumsum({d}<|, dtype=torch.{dtype}>)
{a}.<cummax|cummin|aminmax>(dim={d})[0]
{a}.sort(dim={d}, descending={flag}, stable=True)[{bit}]
{a}.detach().<topk({length}, |kthvalue({length}, |median(>{d})[0]
{a}.<count_nonzero|logsumexp|logcumsumexp>({d})
{a}.<var|std>({d}, correction={bit})
torch.linalg.vector_norm({a}, <0|1|2|math.inf|-math.inf>, {d})
{a}.diff(dim={d}<|, prepend={b}>)
{a}.<trace()|histc(4, -4, 4)|flatten().dot({b}.flatten())>
"""

_LAYERS = """
F.<avg_pool1d({signal}|avg_pool2d({image}>, {window}, {p}, {bit}, ceil_mode={flag}, count_include_pad={flag})
F.avg_pool2d({image}, {window}, {p}, ceil_mode={flag}, divisor_override={p})
F.avg_pool3d({image}[None], (1, {window}, 2), {p}, ceil_mode={flag}, count_include_pad={flag})
F.<max_pool1d({signal}|max_pool2d({image}>, {window}, {p}, {bit}, <1|2>, ceil_mode={flag})
F.adaptive_<avg|max>_pool2d({image}, ({p}, {window}))
F.interpolate({image}, <size=({p}, 5)|scale_factor=1.5|scale_factor=0.7>, mode="<nearest|nearest-exact|area>")
F.interpolate({image}, <size=({p}, 5)|scale_factor=1.5>, mode="<bilinear|bicubic>", align_corners={flag})
F.<conv2d|conv_transpose2d>({image}, {image}[:1, :, :2, :2], stride={p}, padding={bit})<|.view(-1)|.relu()>
F.conv1d({signal}, {signal}[..., :2], padding="same", dilation={p})
F.unfold({image}, {window}, padding={bit}, stride={p})
F.fold({signal}, (1, {signal}.size(2)), ({signal}.size(1), 1), padding=({bit}, 0), stride=(2, 1))
F.<softmax|log_softmax|normalize|glu>({a}<| * {k}|.masked_fill({b}.gt(0), -math.inf)>, dim={d})
F.<layer_norm|rms_norm>({a}, {a}.shape[-1:]<|, {b}.flatten(0, -2)[0]>)
F.<group_norm({signal}, 1|instance_norm({image}|batch_norm({signal}, None, None, training=True>)
F.<hardtanh|hardswish|hardsigmoid|relu6|leaky_relu|elu|softplus|softshrink|hardshrink|silu|gelu|logsigmoid|mish>({a})
F.<threshold({a}, {k}, {j}|hardtanh({a}, {k}, 5|celu({a}, {p}|softplus({a}, {k}, 2|prelu({a}, {b}.flatten()[:1]>)
F.<mse_loss|l1_loss|smooth_l1_loss|huber_loss|soft_margin_loss>({a}, {b}, reduction="<mean|none>")
F.binary_cross_entropy_with_logits({a}, {b}.clamp(0, 1)<|, pos_weight={c}.abs()>)
F.<cross_entropy|nll_loss>({a}, {b}.argmax(1)<|, ignore_index={bit}|, {c}[0].abs()>, reduction="<mean|sum|none>")
{a}.<sqrt|rsqrt|reciprocal|log1p|expm1|tanh|sigmoid|erf|sinc|asinh|logit|lgamma|angle>()
torch.<atan2|hypot|xlogy|logaddexp|cosine_similarity|cdist>({a}, {b})
"""

# What Inductor's passes rewrite, and what nearly looks like that.
_PATTERNS = """
{a} <+ 0|- 0|* 1|/ 1|* 0|* 1.0|+ 0.0|* -1|// 1>
{a} <-|/|!=|==> {a}
{a} @ {like}.mT<| + {o}| * {k}| + {b}.sum(-1)| + {k}>
{a} @ {like}.mT + {like} @ {a}.mT<|[:, :1]>
{a}[..., :1] @ {like}[..., :1, :]
{a}[..., :1, :] @ {like}.mT[..., :1]
{a} @ torch.<ones|zeros|eye>({a}.size(-1), {p}, dtype={a}.dtype, device={a}.device)
torch.addmm(<{o}|{b}[:, :1]>, {a}, {like}.T, beta={k}, alpha={j})<|.relu()>
torch.<baddbmm|addbmm>({o}, {signal}, {signal}.mT, beta={k}, alpha={j})
torch.<addmv({b}[:, 0], {a}, {like}[0]|addr({a}, {b}[:, 0], {c}[0]>, beta={k})
F.linear({a}, {like}<|, {b}[:, 0]>)<|.relu()|.mT>
torch.einsum("<...ij,...kj|...i,...i|ii,...i>", {a}, {like})
torch.cat({a}.split({p}, {d})<|[::-1]|[:-1]|[1:]>, <{d}|{e}>)
torch.stack({a}.unbind({d})<|[::-1]>, <{d}|{e}>)
torch.cat([{a}, {b}], {d}).<split({n}, {d})|split([1, 2 * {n} - 1], {d})|chunk(2, {e})>[{bit}]
torch.cat([(both := torch.cat([{a}, {b}], 1)), both[:, :<{p}|-1|{n}>]], 1)
{a}.transpose({d}, {e}).transpose(<{d}, {e}|0, -1>)<|.clone()>
{a}.view(-1).view({a}.shape<|[::-1]>)
torch.full({a}.shape, {k}, device={a}.device).scatter({d}, {wide_any}.narrow({d}, 0, 1), {j})
({a} @ {like}.mT <* 0.25|/ 4|/ {o}|* {k}><| + {b}[..., :1]>).softmax(<-1|-1|-2>) @ {like}
({image} @ {image}.mT <* 0.25|/ 4|* {k}>).softmax(<-1|-1|-2>) @ {image}
F.scaled_dot_product_attention({image}, {image}, {image}<|, is_causal=True|, {image} @ {image}.mT|, scale={k}>)
({a} - {a}.amax(<{d}|{e}>, keepdim=True)).exp().sum({d})
{a}.reciprocal() * {k}
"""

# These are drawn only for programs that are called several times.
_PYTHON = """
{a} <+|*> (<{n}|scalar> <//|%|/|**|-> <2|-3|{p}|scalar>)
{a} + <round|int|abs|math.floor|math.ceil|math.trunc|bool>(<scalar|{n} / 2|scalar - {n}|-{n} / 4>)
{a} * <min|max>(<scalar|{n}>, <2|1.5|scalar>)
{a} + 1 if <scalar|{n}|{n} % 2|state.steps> > {bit} else {a} * 2
{a}[{pre}<:{n} // 2|-({n} // 3):|::{n} - 1|{n} - 4:|:int(scalar)|int(scalar)>] + 1
{a}.<roll|tril|repeat_interleave>(<{n} - 3|int(scalar)>)
{a} + <state.steps|len(state.log)|sum(state.log)>
torch.tensor(<scalar|[scalar, {n}]|{n}>, device={a}.device) * {a}.sum()
{a} + {b}.sum().item()
{a}[{b} > 0].<sum|clone>()
"""
_PYTHON_WRITES = """
state.steps += <1|{n}|scalar>
state.log.append({a}<| + 1>)
state.log[:] = [{a}.clone(), *state.log[:1]]
"""

_TEXTS = {
    "view": _VIEWS,
    "write": _WRITES,
    "elementwise": _ELEMENTWISE,
    "layout": _LAYOUTS,
    "reduction": _REDUCTIONS,
    "layer": _LAYERS,
    "pattern": _PATTERNS,
    "python": _PYTHON,
    "python write": _PYTHON_WRITES,
}
WRITING_FAMILIES = ("write", "python write")  # their templates are statements, and all others are expressions


@cache
def templates_of(family: str) -> list[list[str]]:
    """Return, for each line of the family, the templates that its choices give."""
    lines = (_CHOICE.split(line) for line in _TEXTS[family].strip().splitlines())
    choices = ([part.split("|") if index % 2 else [part] for index, part in enumerate(parts)] for parts in lines)
    return [["".join(chosen) for chosen in product(*parts)] for parts in choices]

// Any two runs side by side. The ratios are those of the macros compare_runs and compare_summary, which cannot be
// written out beforehand for every pair; a test holds the two together.

const RATIOS = { speedup: "x", compiled_ms: "ms", cold_compile_s: "s", compiled_peak_mb: "MB" };

async function figuresOf(position) {
  const [cases, columns] = await Promise.all([unpack("cases"), unpack(`run-${position}`)]);
  const row = (at) => Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[at]]));
  return new Map(columns.entries.map((number, at) => [cases[number].id, { ...row(at), ...cases[number] }]));
}

function pairUp(bases, heads) {
  return [...new Map([...bases, ...heads]).values()].map(({ id, label, suite }) => {
    const [base, head] = [bases.get(id) ?? {}, heads.get(id) ?? {}];
    const ratio = (name) => (base.shapes === head.shapes && base[name] && head[name] ? head[name] / base[name] : null);
    return { id, label, suite, base, head, ratios: Object.fromEntries(Object.keys(RATIOS).map((n) => [n, ratio(n)])) };
  });
}

const mean = (values) => (values.length ? values.reduce((sum, value) => sum + value) / values.length : null);
const geomean = (values) => (values.length ? Math.exp(mean(values.map(Math.log))) : null);
const fromTo = (before, after) => (before === after ? before : `${before} → ${after}`);
const numberCell = (value, ...children) => element("td", { class: "number", "data-value": value ?? "" }, ...children);

function suiteRow(suite, pairs) {
  const passRate = (side) =>
    figure(mean(pairs.filter((pair) => pair[side].status).map((pair) => +(pair[side].status === "pass"))), "share");
  const ratios = Object.keys(RATIOS).map((name) => geomean(pairs.map((pair) => pair.ratios[name]).filter(Boolean)));
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, suite ?? "Models"),
    numberCell(null, fromTo(passRate("base"), passRate("head"))),
    ...ratios.map((ratio) => numberCell(ratio, change(ratio))),
  );
}

function caseRow({ id, label, base, head, ratios }) {
  const both = (name, unit) => fromTo(figure(base[name], unit), figure(head[name], unit));
  const difference = (name) => (base[name] == null || head[name] == null ? null : head[name] - base[name]);
  const [before, after] = [base.status ?? "not run", head.status ?? "not run"];
  const tags = [before !== after && "status", (difference("graph_breaks") || difference("pct_ops")) && "capture"];
  const name = document.getElementById(`case-${id}`) ? element("a", { href: `#case?id=${id}` }, label) : label;
  const otherShapes = base.speedup && head.speedup && base.shapes !== head.shapes;
  const ratioCell = ([metric, unit]) =>
    base[metric] == null && head[metric] == null
      ? numberCell(null, "–")
      : numberCell(ratios[metric], change(ratios[metric]), element("small", {}, both(metric, unit)));
  return element(
    "tr",
    { "data-tags": tags.filter(Boolean).join(" ") },
    element("th", { scope: "row" }, name, otherShapes ? element("small", { class: "muted" }, " other shapes") : ""),
    element("td", {}, ...(before === after ? [] : [statusBadge(before), " → "]), statusBadge(after)),
    ...Object.entries(RATIOS).map(ratioCell),
    numberCell(difference("graph_breaks"), both("graph_breaks", "count")),
    numberCell(difference("pct_ops"), both("pct_ops", "share")),
  );
}

// Changed statuses first, then changed capture, then the largest change of speedup either way.
function interest({ base, head, ratios }) {
  const bothRan = base.status && head.status;
  const exact = bothRan ? 200 * (base.status !== head.status) + 100 * (base.graph_breaks !== head.graph_breaks) : -1;
  return exact + Math.abs(Math.log(ratios.speedup ?? 1));
}

function chooseRuns(view, parameters) {
  const usual = { base: positionOfRun.get(index.previous) ?? (index.own > 1 ? index.own - 2 : 1), head: index.own - 1 };
  const remarks = [];
  const [base, head] = ["base", "head"].map((side) => {
    const [field, wanted] = [view.querySelector(`[name=${side}]`), parameters.get(side)];
    if (!field.length) {
      for (const run of index.runs.toSorted((a, b) => b.started.localeCompare(a.started))) {
        const words = [run.run_id, run.torch_version && `torch ${run.torch_version}`, run.track, run.device];
        field.add(new Option(words.filter(Boolean).join(" · "), run.run_id));
      }
    }
    const position = positionOfRun.get(wanted) ?? usual[side];
    field.value = index.runs[position].run_id;
    if (wanted && wanted !== field.value) remarks.push(`This report has no run ${wanted}, so ${side} is ${field.value}.`);
    return position;
  });
  const [from, to] = [base, head].map((at) => `${index.runs[at].device}: ${index.runs[at].machine}`);
  if (from !== to) remarks.push(`The machines differ, and so will times and memory. Base ran on ${from}. Head ran on ${to}.`);
  Object.assign(view.querySelector("[data-remarks]"), { textContent: remarks.join(" "), hidden: !remarks.length });
  return [base, head];
}

async function fillComparison(view, parameters) {
  if (index.runs.length < 2) return;
  const positions = chooseRuns(view, parameters);
  if (view.dataset.pair === String(positions)) return;
  const pairs = pairUp(...(await Promise.all(positions.map(figuresOf))));
  pairs.sort((a, b) => interest(b) - interest(a) || alphabet.compare(a.label, b.label));
  const suites = [...new Set(pairs.map((pair) => pair.suite))].sort();
  const fill = (table, rows) => view.querySelector(`${table} tbody`).replaceWith(element("tbody", {}, ...rows));
  fill("[data-suites]", suites.map((suite) => suiteRow(suite, pairs.filter((pair) => pair.suite === suite))));
  fill("[data-cases]", pairs.map(caseRow));
  view.dataset.pair = positions;
}

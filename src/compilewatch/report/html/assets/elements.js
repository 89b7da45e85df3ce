// Elements and numbers, as the templates write them. A string only ever becomes a text node.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const STATUS_OF_VALUE = { 1: "pass", 0.5: "inconclusive", 0: "failing" };

function figure(value, unit) {
  if (value == null) return "–";
  if (unit === "status") return STATUS_OF_VALUE[value];
  if (unit === "share") return `${(100 * value).toFixed(1)}%`;
  if (unit === "x") return `${value.toFixed(2)}x`;
  if (unit === "count") return String(value);
  const digits = value && Math.abs(value) < 1e-3 ? value.toExponential(2) : Number(value.toPrecision(4));
  return `${digits} ${unit}`.trim();
}

function change(ratio) {
  return ratio == null ? "–" : `${ratio < 1 ? "-" : "+"}${(100 * Math.abs(ratio - 1)).toFixed(1)}%`;
}

function statusBadge(status) {
  const tone = { pass: "good", skipped: "plain", inconclusive: "warn", "not run": "plain" }[status] ?? "bad";
  return element("span", { class: `badge ${tone}` }, status === "missing" ? "no result" : status);
}

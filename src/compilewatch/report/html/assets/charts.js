// Each chart is drawn when it first comes near the screen, and again when the colours change.

const MARKERS = ["circle", "square", "diamond", "triangle", "plus", "star", "inverted_triangle"];

function kernelChart({ unit, shapes, lines, ceiling }, width) {
  const top = Math.max(ceiling, ...lines.flatMap((line) => line.values));
  const isCrowded = shapes.join("  ").length * 7 > width - 80;
  const ticks = shapes.map((shape, at) => [at, isCrowded ? shape.replaceAll("x", "\nx") : shape]);
  return {
    x: { ticks, range: [-0.4, shapes.length - 0.6] },
    y: { label: unit, range: [0, top * 1.1] },
    lines: lines.map(({ name, look, values }) => ({
      name,
      tone: `series-${look % 6}`,
      marker: MARKERS[look % MARKERS.length],
      size: 8,
      points: values.map((y, x) => ({ x, y, text: `${figure(y, unit)}\n${name}, ${shapes[x]}` })),
    })),
    ceiling: ceiling && { y: ceiling, name: `ceiling, ${ceiling.toFixed(1)} ${unit}` },
  };
}

const CHARTS = { history: historyChart, trend: trendChart, kernel: kernelChart };

let drawing = Promise.resolve();

// One chart at a time, with a pause after each, so that the page answers meanwhile.
function draw(target) {
  const step = async () => {
    const described = CHARTS[target.dataset.chart](JSON.parse(target.dataset.spec), target.clientWidth);
    const [chart] = await Promise.all([described, loadLibrary()]);
    if (!target.clientWidth) return nearScreen.observe(target); // the reader has moved on
    await plot(target, chart);
    target.dataset.drawn = "";
    await new Promise((resume) => setTimeout(resume));
  };
  drawing = drawing.then(step).catch(reportError);
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "200px" },
);

function watchCharts(root) {
  for (const target of root.querySelectorAll("[data-chart]")) nearScreen.observe(target);
}

function discardCharts(root) {
  for (const target of root.querySelectorAll("[data-chart]")) {
    nearScreen.unobserve(target);
    erase(target);
  }
}

// Drawing again undoes a zoom.
document.addEventListener("dblclick", ({ target }) => {
  const chart = target.closest("[data-drawn]");
  if (chart) draw(chart);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => watchCharts(document));

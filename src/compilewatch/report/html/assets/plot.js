// The one place that calls Bokeh. It draws a chart that is given as plain data:
//   x, y      axes, with `range` and perhaps `ticks` (pairs of value and label), `label`, `percent` or `log`
//   lines     each with `points` ({x, y, text}), `tone`, and perhaps `marker`, `size`, `steps` and a `name` for the legend
//   bands     lists of {x, low, high}
//   versions  {x, label, rule}, along the top
//   ceiling   {y, name}

let library;

function loadLibrary() {
  library ??= unpackText("library").then((source) => {
    document.head.append(element("script", {}, source));
    Bokeh.set_log_level("warn");
  });
  return library;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const column = (rows, name) => rows.map((row) => row[name] ?? NaN);

function styleAxis(axis, { ticks, label, percent }, font) {
  const text = (part) => ({
    [`${part}_text_color`]: colour("muted"),
    [`${part}_text_font`]: font,
    [`${part}_text_font_size`]: "11px",
    [`${part}_text_font_style`]: "normal",
  });
  const lines = { axis_line_color: colour("line"), major_tick_line_color: null, minor_tick_line_color: null };
  axis.setv({ ...text("major_label"), ...text("axis_label"), ...lines, major_tick_out: 0, axis_label: label ?? null });
  if (percent) axis.formatter = new Bokeh.NumeralTickFormatter({ format: "0.[00]%" });
  if (!ticks) return axis.ticker.setv({ desired_num_ticks: 4 });
  axis.ticker = new Bokeh.FixedTicker({ ticks: ticks.map(([value]) => value) });
  // Bokeh would read a bare string between dollar signs as TeX.
  axis.major_label_overrides = new Map(ticks.map(([value, text]) => [value, new Bokeh.PlainText({ text })]));
}

// Returns what the pointer can hover over.
function addLine(canvas, { points, tone, name, marker = "circle", size = 4, steps }) {
  const data = { x: column(points, "x"), y: column(points, "y"), text: column(points, "text") };
  const shared = { source: new Bokeh.ColumnDataSource({ data }), x: { field: "x" }, y: { field: "y" } };
  const look = { ...shared, color: colour(tone), ...(name && { legend_label: name }) };
  if (steps) canvas.step({ ...look, mode: "center", line_width: 1.6 });
  else canvas.line({ ...look, line_width: 1.6 });
  if (size) canvas.scatter({ ...look, marker, size, name: "markers", line_width: marker === "x" ? 3.5 : 1 });
  return canvas.scatter({ ...shared, size: 16, alpha: 0 });
}

async function plot(target, { x, y, lines, bands = [], versions = [], ceiling }) {
  const font = getComputedStyle(target).fontFamily;
  const canvas = Bokeh.Plotting.figure({
    x_range: x.range,
    y_range: y.range,
    y_axis_type: y.log ? "log" : "linear",
    sizing_mode: "stretch_both",
    tools: matchMedia("(pointer: fine)").matches ? "xbox_zoom" : "", // a finger must scroll the page
    toolbar_location: null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    min_border_right: 22,
  });
  styleAxis(canvas.xaxes[0], x, font);
  styleAxis(canvas.yaxes[0], y, font);
  canvas.xgrid.visible = false;
  canvas.ygrid.grid_line_color = colour("line");
  if (y.ticks) canvas.ygrid.ticker = canvas.yaxes[0].ticker;

  for (const band of bands.filter((each) => each.length)) {
    const edges = { x: column(band, "x"), y1: column(band, "low"), y2: column(band, "high") };
    canvas.varea({ ...edges, fill_color: colour("accent"), fill_alpha: 0.16, name: "band" });
  }
  for (const { x: location } of versions.filter((version) => version.rule)) {
    canvas.add_layout(new Bokeh.Span({ location, dimension: "height", line_color: colour("muted"), line_dash: "dotted" }));
  }
  if (versions.length) {
    const axis = new Bokeh.LinearAxis({ name: "versions" });
    styleAxis(axis, { ticks: versions.filter((each) => each.label).map((each) => [each.x, each.label]) }, font);
    canvas.add_layout(axis, "above");
  }
  const renderers = lines.map((line) => addLine(canvas, line)).reverse();
  if (ceiling) {
    const look = { color: colour("muted"), line_dash: "dashed", line_width: 1.5, legend_label: ceiling.name };
    canvas.line({ x: x.range, y: [ceiling.y, ceiling.y], name: "ceiling", ...look });
  }
  const tooltips = (source, { index }) =>
    element("div", { style: "white-space: pre-wrap; color: #1b2028" }, source.data.text[index]);
  canvas.add_tools(new Bokeh.HoverTool({ renderers, tooltips, limit: 1 }));
  if (lines.some((line) => line.name)) placeLegend(canvas, font, target.clientWidth);

  erase(target);
  target.view = await Bokeh.Plotting.show(canvas, target);
}

function placeLegend(canvas, font, width) {
  const legend = canvas.legend;
  canvas.center = canvas.center.filter((each) => each !== legend);
  legend.setv({
    ncols: Math.max(1, Math.floor(width / 150)),
    location: "top_left",
    margin: 0,
    padding: 2,
    spacing: 8,
    background_fill_color: null,
    border_line_color: null,
    label_text_color: colour("muted"),
    label_text_font: font,
    label_text_font_size: "11px",
  });
  canvas.add_layout(legend, "above");
}

function erase(target) {
  target.view?.remove();
  target.view = null;
}

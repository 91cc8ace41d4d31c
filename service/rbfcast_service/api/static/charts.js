// The four charts. Each takes the shown fits: {record, label, forecast, diagnostics}.

const INK = "#39424e";
const GREY = "#9aa4b2";
const color = (n, alpha = 1) => `rgba(${["31, 102, 193", "214, 110, 20"][n]}, ${alpha})`;
const line = (x, y, name, style, more) => ({ x, y, name, mode: "lines", line: style, ...more });
const counting = (length, first) => Array.from({ length }, (_, n) => first + n);

// plotly reads markup in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Dates if the series has them, else positions counted from 1.
const timesOf = (part) => part.timestamps ?? (part.positions ?? counting(part.series.length, 0)).map((n) => n + 1);

function draw(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = { gridcolor: "#eceff3", zeroline: false, automargin: true };
  return Plotly.newPlot(
    id,
    traces,
    {
      font: { family: "system-ui, sans-serif", color: INK },
      margin: { t: 24, r: 8, b: 8, l: 8 },
      legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", traceorder: "normal" },
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
      ...layout,
    },
    { responsive: true, displaylogo: false, modeBarButtonsToRemove: ["select2d", "lasso2d", "sendChartToCloud"] },
  );
}

function trustMark(x) {
  return {
    shapes: [{ type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line: { color: "#a8321a", dash: "dot", width: 1.5 } }],
    annotations: [{ x, y: 1, yref: "paper", xanchor: "right", yanchor: "bottom", text: "trust ends", showarrow: false, font: { color: "#a8321a" } }],
  };
}

// `history(start, end)` fetches that stretch, thinned.
export async function drawForecast(fits, history) {
  const [{ record, forecast: { horizon } }] = fits;
  const { points, column } = record.input;
  const first = Math.max(points - Math.max(4 * horizon, 200), 0);
  const [whole, recent] = await Promise.all([history(0, points), history(first, points)]);
  const ahead = fits[0].forecast.timestamps ?? counting(horizon, points + whole.trailing_gaps + 1);

  // The thinned whole, with one stretch in finer detail.
  const joined = (detail) => {
    if (!whole.positions || !detail.positions?.length) return [timesOf(whole), whole.series];
    const from = whole.positions.findIndex((n) => n >= detail.positions[0]);
    const to = whole.positions.findLastIndex((n) => n <= detail.positions.at(-1)) + 1;
    const splice = (all, part) => [...all.slice(0, from), ...part, ...all.slice(to)];
    return [splice(timesOf(whole), timesOf(detail)), splice(whole.series, detail.series)];
  };

  const traces = [line(...joined(recent), "history", { color: INK, width: 1.2 })];
  fits.forEach(({ forecast, label }, n) => {
    for (const { level, lower, upper } of forecast.intervals.toReversed().slice(fits.length - 1)) {
      const outline = { x: [...ahead, ...ahead.toReversed()], y: [...upper, ...lower.toReversed()] };
      traces.push({ ...outline, name: `${level}%`, mode: "none", fill: "toself", fillcolor: color(n, level > 90 ? 0.11 : 0.2), hoverinfo: "skip" });
    }
    traces.push(line(ahead, forecast.forecast, label, { color: color(n), width: 2 }, horizon < 15 && { mode: "lines+markers" }));
  });
  const trusted = Math.max(record.report.useful_steps - whole.trailing_gaps, 0);
  const shown = [...recent.series, ...traces.slice(1).flatMap((trace) => trace.y)];
  const [low, high] = [shown.reduce((a, b) => Math.min(a, b)), shown.reduce((a, b) => Math.max(a, b))];
  const chart = await draw("forecast-chart", traces, {
    xaxis: { range: [timesOf(recent)[0], ahead.at(-1)] },
    yaxis: { title: { text: plain(column ?? "") }, range: high > low ? [low - (high - low) / 20, high + (high - low) / 20] : undefined },
    hovermode: "x",
    ...(trusted < horizon && trustMark(ahead[trusted])),
  });

  let zooms = 0;
  chart.on("plotly_relayout", async (change) => {
    if (!whole.positions || !("xaxis.range[0]" in change)) return;
    // plotly shows dates as written, whatever their offset, and reports them with a space for the T.
    const comparable = (x) => (whole.timestamps ? x.replace("T", " ") : x);
    const [from, to] = chart.layout.xaxis.range.map(comparable);
    const times = timesOf(whole).map(comparable);
    const zoom = ++zooms;
    const start = whole.positions[Math.max(times.findLastIndex((x) => x <= from), 0)];
    const detail = await history(start, whole.positions.at(times.findIndex((x) => x >= to)) + 1);
    const [x, y] = joined(detail);
    if (zoom === zooms) Plotly.restyle(chart, { x: [x], y: [y] }, 0);
  });
}

export async function drawBacktest(fits, history) {
  const windows = fits.flatMap((fit) => fit.diagnostics.windows);
  const actual = await history(Math.min(...windows.map((one) => one.start)), Math.max(...windows.map((one) => one.start + one.forecast.length)));
  const traces = fits.map(({ diagnostics, label }, n) => {
    const x = diagnostics.windows.flatMap((one) => [...(one.timestamps ?? counting(one.forecast.length, one.start + 1)), null]);
    const y = diagnostics.windows.flatMap((one) => [...one.forecast, null]);
    const size = diagnostics.windows.flatMap((one) => [...one.forecast.map((_, step) => (step ? 0 : 7)), 0]);
    return line(x, y, label, { color: color(n), width: 1.5 }, { mode: "lines+markers", marker: { size, opacity: 1 } });
  });
  return draw("backtest-chart", [line(timesOf(actual), actual.series, "actual", { color: "#c3cad4", width: 3 }), ...traces], { hovermode: "x" });
}

export function drawErrors(fits) {
  const { backtest, useful_steps: useful, useful_steps_is_lower_bound: beyond } = fits[0].record.report;
  const curve = (errors, name, style) => line(counting(errors.length, 1), errors, name, style);
  const traces = fits.map(({ record, label }, n) => curve(record.report.backtest.mae_by_step, label, { color: color(n) }));
  const errors = traces.flatMap((trace) => trace.y);
  // Chaotic errors grow exponentially, which only a log scale shows.
  const logarithmic = Math.min(...errors) > 0 && Math.max(...backtest.naive_mae_by_step) > 300 * Math.min(...errors);
  return draw("error-chart", [...traces, curve(backtest.naive_mae_by_step, "naive", { color: GREY })], {
    xaxis: { title: { text: "steps ahead" } },
    yaxis: logarithmic ? { type: "log", exponentformat: "power", dtick: 1 } : { rangemode: "tozero" },
    hovermode: "x",
    ...(!beyond && useful > 0 && trustMark(useful)),
  });
}

export function drawAttractor(fits) {
  const { delay, values } = fits[0].diagnostics.attractor;
  const pairs = (series) => [series.slice(0, -delay), series.slice(delay)];
  const traces = [line(...pairs(values), "history", { color: "rgba(120, 130, 145, 0.45)", width: 0.8 }, { hoverinfo: "skip" })];
  fits.forEach(({ diagnostics: { attractor }, forecast, label }, n) => {
    if (attractor.centers.length && attractor.delay === delay) {
      const [x, y] = [0, 1].map((axis) => attractor.centers.map((center) => center[axis]));
      const marker = { color: fits.length > 1 ? color(n, 0.7) : color(1, 0.8), size: x.length > 150 ? 4 : 6 };
      traces.push({ x, y, name: fits.length > 1 ? `${label} centers` : "centers", mode: "markers", marker });
    }
    traces.push(line(...pairs([...values.slice(-delay), ...forecast.forecast]), label, { color: color(n), width: 2 }));
  });
  return draw("attractor-chart", traces, { xaxis: { title: { text: `x(t − ${delay})` } }, yaxis: { title: { text: "x(t)" } } });
}

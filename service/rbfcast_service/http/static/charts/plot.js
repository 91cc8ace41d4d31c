// A plotly chart as an element of a view. It is drawn again only when what it depends on has been replaced.

import { tags } from "../dom.js";
import { shortened } from "../facts/naming.js";

const PALETTES = {
  light: { ink: "#39424e", faint: "#b4bcc8", grey: "#7d8896", grid: "#eceff3", paper: "#ffffff", alarm: "#b3341b" },
  dark: { ink: "#c9d1dc", faint: "#566070", grey: "#8e99a8", grid: "#2a313c", paper: "#1a1f27", alarm: "#ff8f78" },
};
const HUES = {
  light: ["31, 102, 193", "206, 102, 14", "22, 130, 96"],
  dark: ["108, 170, 255", "255, 170, 84", "84, 208, 164"],
};
const FEW_STEPS = 5; // each of which gets its tick
const RETRY_MILLISECONDS = 2000;
const UNSEEN_MILLISECONDS = 2000;

// plotly reads markup in its labels.
export const plain = (text, most = 60) =>
  shortened(text, most).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const line = (x, y, name, style, more) => ({ x, y, name, mode: "lines", line: style, ...more });

export const axis = (palette, more) => ({ gridcolor: palette.grid, zeroline: false, automargin: true, ...more });

// Left to itself, plotly spreads a lone time over milliseconds, and puts ticks between a few steps.
export const stepTicks = (places) => places.length < FEW_STEPS && { tickvals: places, ticklabeloverflow: "allow" };

// Where the backtest ended first, nothing is known of what lies beyond.
export function trustMark(x, accuracy, palette, yref = "y domain") {
  const [text, color] = accuracy.useful_steps_is_lower_bound
    ? ["tested to here", palette.grey]
    : ["trust ends", palette.alarm];
  return {
    shape: { type: "line", x0: x, x1: x, y0: 0, y1: 1, yref, line: { color, dash: "dot", width: 1.5 } },
    annotation: { x, y: 1, yref, xanchor: "right", yanchor: "bottom", text, showarrow: false, font: { color } },
  };
}

let loading = null;

// It is most of the page's weight, and the first screen has no use for it.
function library() {
  loading ??= new Promise(function load(resolve) {
    const script = Object.assign(document.createElement("script"), { src: document.getElementById("plotly").href });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => setTimeout(() => load(resolve), RETRY_MILLISECONDS);
    document.head.append(script);
  });
  return loading;
}

// Charts that are out of sight wait a little, so that they do not hold up the one that the user is looking at.
function inSightOrLater(element) {
  return new Promise((resolve) => {
    const done = () => resolve(observer.disconnect());
    const observer = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && done(), {
      rootMargin: "200px",
    });
    observer.observe(element);
    setTimeout(done, UNSEEN_MILLISECONDS);
  });
}

const painted = new WeakMap();

// `figure(palette)` gives {traces, layout, config}, and `events` are plotly's handlers, which also get the layout.
export function chart({ id, label, height, dark, inputs, figure, file, urgent = false, events = {} }) {
  const wanted = [dark, ...inputs];
  const theme = dark ? "dark" : "light";
  const palette = { ...PALETTES[theme], hue: (index, alpha = 1) => `rgba(${HUES[theme][index]}, ${alpha})` };

  async function paint(element) {
    const before = painted.get(element);
    if (before?.length === wanted.length && before.every((input, index) => input === wanted[index])) return;
    painted.set(element, wanted);
    const [plotly] = await Promise.all([library(), urgent || inSightOrLater(element)]);
    if (painted.get(element) !== wanted) return;
    const { traces, layout, config } = figure(palette);
    plotly.react(
      element,
      traces,
      { ...commonLayout(palette), height, ...layout },
      { ...commonConfig(file), ...config },
    );
    for (const [name, handler] of Object.entries(events)) {
      element.removeAllListeners(name);
      element.on(name, (event) => handler(event, element.layout));
    }
  }

  function release(element) {
    painted.delete(element);
    window.Plotly?.purge(element);
  }

  return tags.div({
    id,
    role: "group",
    "aria-label": label,
    tabindex: -1,
    style: `height: ${height}px`,
    paint,
    release,
  });
}

const commonLayout = (palette) => ({
  font: { family: "system-ui, sans-serif", color: palette.ink },
  paper_bgcolor: palette.paper,
  plot_bgcolor: palette.paper,
  margin: { t: 26, r: 8, b: 8, l: 8 },
  legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", traceorder: "normal" },
  hoverlabel: { bgcolor: palette.paper, bordercolor: palette.faint, font: { color: palette.ink }, namelength: 30 },
  modebar: { bgcolor: "rgba(0, 0, 0, 0)", color: palette.grey, activecolor: palette.ink },
  // Under a finger, dragging has to scroll the page.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
});

const commonConfig = (filename) => ({
  responsive: true,
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["toImage"]],
  toImageButtonOptions: { filename, scale: 2 },
});

// Bars of counts, and bars and states along a stretch of time.

import { h } from "./dom.js";
import { clock, clusterName, counted, number, sentence } from "./format.js";
import { piece, toneOf } from "./parts.js";

/** The drawings' own width and height, which are stretched to fit. */
const SIZE = 1000;
/** The most clusters whose gaps get a line of their own under the changes. */
const MOST_LANES = 6;

/**
 * A link per value, with a bar.
 * @param {{value: string, count: number}[]} counts
 * @param {number} most
 * @param {(value: string) => string} link
 */
export function bars(counts, most, link) {
  const items = counts.map(({ value, count }) => {
    const label = value ? piece(value) : h("span.quiet", {}, "No value");
    const bar = h("progress", { value: String(count), max: String(most), "aria-hidden": "true" });
    return h(
      "li",
      { "data-key": value },
      h("a", { href: link(value) }, label, bar, h("span.numeric", {}, number(count))),
    );
  });
  return h("ol.bars", {}, items);
}

/**
 * @param {string} kind
 * @param {string} label
 * @param {Child[]} shapes
 */
function drawing(kind, label, ...shapes) {
  return h(
    `svg.${kind}`,
    { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    shapes,
  );
}

/**
 * @param {string} kind
 * @param {{x: number, width: number, height: number}} shares Of the drawing.
 * @param {string} title
 */
function box(kind, { x, width, height }, title) {
  const sides = Object.entries({ x, width, height, y: 1 - height }).map(([name, share]) => [
    name,
    (share * SIZE).toFixed(1),
  ]);
  return h(`rect.${kind}`, Object.fromEntries(sides), h("title", {}, title));
}

/**
 * @param {Span} span
 */
export function describe({ cluster, state, from, to, cause }) {
  return `${clusterName(cluster)} was ${state} from ${clock(from)} to ${clock(to)}. ${cause ? sentence(cause) : ""}`;
}

/**
 * @param {Span} span
 * @param {Stretch} stretch
 */
function spanBox(span, { from, to }) {
  const share = (/** @type {string} */ time) =>
    (Date.parse(time) - Date.parse(from)) / (Date.parse(to) - Date.parse(from));
  // The shortest gap must still show.
  const width = Math.max(share(span.to) - share(span.from), 0.003);
  return box(toneOf(span.state), { x: Math.min(share(span.from), 1 - width), width, height: 1 }, describe(span));
}

/**
 * @param {Stretch} stretch
 */
export function axis({ from, to }) {
  const middle = new Date((Date.parse(from) + Date.parse(to)) / 2).toISOString();
  return h(
    "span.axis",
    {},
    [from, middle, to].map((time) => h("span", {}, clock(time))),
  );
}

/**
 * A cluster's coverage over time. It is blank where nothing is recorded.
 * @param {Span[]} spans
 * @param {Stretch} stretch
 */
export function strip(spans, stretch) {
  const gaps = spans.filter((it) => ["warning", "failing"].includes(toneOf(it.state)));
  return drawing(
    "strip",
    gaps.map(describe).join(" ") || "No gap is recorded.",
    spans.map((it) => spanBox(it, stretch)),
  );
}

/**
 * The number of changes over time, in front of the gaps in which some may be missing.
 * @param {TimelineChart} chart
 */
export function histogram(chart) {
  const { bars: counts, gaps, from, to } = chart;
  const [most, step] = [Math.max(...counts, 1), (Date.parse(to) - Date.parse(from)) / counts.length];
  const boxes = counts.map((count, place) => {
    const shares = {
      x: (place + 0.1) / counts.length,
      width: 0.8 / counts.length,
      height: 0.03 + (0.92 * count) / most,
    };
    const start = new Date(Date.parse(from) + place * step).toISOString();
    return count > 0 && box("bar", shares, `${counted(count, "change")} from ${clock(start)}`);
  });
  const label = `At most ${counted(Math.max(...counts), "change")} in one bar, and ${counted(gaps.length, "gap")}`;
  const lanes = [...Map.groupBy(gaps, (it) => it.cluster)].slice(0, MOST_LANES);
  return h(
    "div.lanes",
    {},
    h("span", {}, `up to ${number(Math.max(...counts))}`),
    drawing(
      "histogram",
      label,
      h(
        "g.gaps",
        {},
        gaps.map((it) => spanBox(it, chart)),
      ),
      boxes,
    ),
    lanes.map(([cluster, own]) => [h("span.piece", {}, clusterName(cluster)), strip(own, chart)]),
    h("span"),
    axis(chart),
  );
}

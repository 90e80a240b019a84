// A stream's picture at one instant, with things and zones drawn on it.

import { get, path } from "./api.js";
import { fill, h, percent, refill, style } from "./dom.js";
import { moment, toSeconds, toTime } from "./format.js";
import { icon } from "./icons.js";
import { titleOf } from "./state.js";

export const outline = (corners, kind, marks = "") =>
  h(`${kind === "line" ? "polyline" : `polygon.${kind}`}.${marks}`, { points: corners.join(" ") });
export const drawing = (...shapes) => h("svg.drawing", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, shapes);

const placed = ([x, y]) => ({ left: percent(x), top: percent(y) });
const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

/** The names of a line's directions, beside its longest part. The first leads to the right of one who walks along it. */
export function wayMarks(points, directions) {
  const span = ([from, to]) => Math.hypot(to[0] - from[0], to[1] - from[1]);
  const [part] = points
    .slice(1)
    .map((to, index) => [points[index], to])
    .sort((a, b) => span(b) - span(a));
  const mark = ([from, to], name) =>
    h(
      "span.way",
      { style: { ...placed(middleOf(part)), "--across": to[0] - from[0], "--down": to[1] - from[1] } },
      icon("up"),
      name,
    );
  return part ? [mark(part, directions[0]), mark(part.toReversed(), directions[1])] : [];
}

/** `shows` gets the name of each zone and line, and the corners of each mask. */
export function shapeLayer({ zones, lines, masks = [] }, shows = () => true) {
  const label = (kind, point, name) => h(`span.zone-name.${kind}`, { style: placed(point) }, name);
  // Near a line's start, and clear of the picture's edge.
  const nearStart = ([from, to]) =>
    from.map((value, axis) => Math.min(0.93, Math.max(0.07, value + 0.1 * (to[axis] - value))));
  const parts = [
    ...masks.map(
      (one, index) => shows(one) && [outline(one, "mask"), label("of-mask", middleOf(one), `Mask ${index + 1}`)],
    ),
    ...Object.entries(zones).map(
      ([name, one]) => shows(name) && [outline(one, "zone"), label("", middleOf(one), name)],
    ),
    ...Object.entries(lines).map(
      ([name, { points, directions }]) =>
        shows(name) && [
          outline(points, "line"),
          [label("of-line", nearStart(points), name), wayMarks(points, directions)],
        ],
    ),
  ].filter(Boolean);
  return [drawing(parts.map(([shape]) => shape)), parts.map(([, words]) => words)];
}

/** `layers` lie over the picture, and take its size. */
export function picture(stream, signal, ...layers) {
  const image = h("img", { alt: `The picture of ${titleOf(stream)}`, draggable: "false" });
  const frame = h("div.frame", { hidden: true }, image, layers);
  const blank = h("div.blank");
  const element = h("div.stage", frame, blank);
  image.onload = () => style(frame, { "--ratio": image.naturalWidth / image.naturalHeight });
  let wanted = null;

  const self = {
    element,
    image,
    view: null,
    onview: () => {},
    /** What stands in place of a picture that is not there. */
    say: (name, text) => refill(blank, text, () => [icon(name), h("p", text)]),
    /** While one is being fetched, only the last that is asked for follows it. */
    async show(at) {
      wanted = { at };
      if (element.ariaBusy) return;
      element.ariaBusy = "true";
      try {
        while (wanted) {
          const params = wanted;
          wanted = null;
          self.view = await get(path`api/streams/${stream}/view`, params, signal);
          frame.hidden = !self.view.picture;
          blank.hidden = !frame.hidden;
          if (self.view.picture) image.src = self.view.picture;
          self.onview(self.view);
        }
      } catch (error) {
        self.say("warning", error.message);
      } finally {
        element.ariaBusy = null;
      }
    },
  };
  self.say("picture", "Loading…");
  return self;
}

/** Chooses an instant of a stream. */
export function scrubber(stream, onmove, told = (time) => moment(stream, time)) {
  const input = h("input", { type: "range", min: 0, step: 1, "aria-label": "Time", oninput: () => onmove(tell()) });
  const label = h("span.time");
  let start = 0;
  function tell() {
    const time = toTime(start + +input.value);
    fill(label, (input.ariaValueText = told(time)));
    return time;
  }
  return {
    element: h("div.scrubber", label, input),
    time: tell,
    span(first, last) {
      start = toSeconds(first);
      input.max = Math.floor(toSeconds(last) - start);
    },
    move(time) {
      input.value = toSeconds(time) - start;
      return tell();
    },
  };
}

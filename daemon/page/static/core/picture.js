// A stream's picture at one instant, with things and zones drawn on it.

import { get, path } from "./api.js";
import { fill, h, percent, refill, style } from "./dom.js";
import { moment, toSeconds, toTime } from "./format.js";
import { icon } from "./icons.js";

export const outline = (corners, kind) => h(`polygon.${kind}`, { points: corners.join(" ") });
export const drawing = (...shapes) => h("svg.drawing", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, shapes);

export function zoneLayer(zones, masks = []) {
  const label = ([name, corners]) => {
    const middle = (axis) => percent(corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
    return h("span.zone-name", { style: { left: middle(0), top: middle(1) } }, name);
  };
  const shapes = [
    ...masks.map((one) => outline(one, "mask")),
    ...Object.values(zones).map((one) => outline(one, "zone")),
  ];
  return [drawing(shapes), Object.entries(zones).map(label)];
}

/** `layers` lie over the picture, and take its size. */
export function picture(stream, signal, ...layers) {
  const image = h("img", { alt: `The picture of ${stream}`, draggable: "false" });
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
export function scrubber(stream, onmove) {
  const input = h("input", { type: "range", min: 0, step: 1, "aria-label": "Time", oninput: () => onmove(tell()) });
  const label = h("span.time");
  let start = 0;
  function tell() {
    const time = toTime(start + +input.value);
    fill(label, (input.ariaValueText = moment(stream, time)));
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

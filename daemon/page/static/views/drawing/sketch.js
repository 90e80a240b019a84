// Draws one polygon or line over a picture, by pointer or by keyboard. Corners are fractions of the picture.

import { fill, h, percent, style } from "../../core/dom.js";
import { drawing, outline, wayMarks } from "../../core/picture.js";

const MAX_CORNERS = 200;
// A shorter drag is a click.
const DRAG = 0.03;
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const within = (point) => point.map((value) => +Math.min(1, Math.max(0, value)).toFixed(4));
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const rectangle = ([left, top], [right, bottom]) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];

/** `directions()` gives the names of a line's two directions. */
export function sketch(initial, kind, directions) {
  const isLine = kind === "line";
  let corners = [...initial];
  const [lines, ways, handles] = [drawing(), h("div"), h("div")];
  const element = h("div.sketch", { onpointerdown: press }, lines, ways, handles);

  function pointAt({ clientX, clientY }) {
    const { left, top, width, height } = element.getBoundingClientRect();
    return within([(clientX - left) / width, (clientY - top) / height]);
  }

  function draw(focused) {
    fill(lines, outline(corners, kind, "draft"));
    fill(ways, isLine && wayMarks(corners, directions()));
    if (handles.children.length !== corners.length) fill(handles, corners.map(handle));
    corners.forEach(([x, y], index) => style(handles.children[index], { left: percent(x), top: percent(y) }));
    handles.children[focused]?.focus({ preventScroll: true });
  }

  function drag(event, move) {
    event.preventDefault();
    event.stopPropagation();
    element.setPointerCapture(event.pointerId);
    element.onpointermove = (moved) => move(pointAt(moved));
    element.onlostpointercapture = () => (element.onpointermove = null);
  }

  function put(index, point) {
    corners[index] = within(point);
    draw(index);
  }

  function press(event) {
    if (event.button !== 0 || corners.length >= MAX_CORNERS) return;
    const [first, index] = [pointAt(event), corners.length];
    put(index, first);
    drag(event, (point) => {
      if (index) return put(index, point);
      corners = apart(first, point) <= DRAG ? [first] : isLine ? [first, point] : rectangle(first, point);
      draw();
    });
  }

  function handle(_, index) {
    function onkeydown(event) {
      if (event.key === "Delete" || event.key === "Backspace") {
        corners.splice(index, 1);
        draw(Math.max(0, index - 1));
      } else if (ARROWS[event.key]) {
        put(
          index,
          corners[index].map((value, axis) => value + ARROWS[event.key][axis] * STEP * (event.shiftKey ? 5 : 1)),
        );
      } else return;
      event.preventDefault();
    }
    const onpointerdown = (event) => {
      draw(index);
      drag(event, (point) => put(index, point));
    };
    return h("button.corner", {
      type: "button",
      "aria-label": `${isLine ? "Point" : "Corner"} ${index + 1}`,
      onkeydown,
      onpointerdown,
    });
  }

  /** In the middle of the longest side. With no shape yet, it begins one. */
  function grow() {
    if (corners.length >= MAX_CORNERS) return;
    if (corners.length < 2) {
      corners = isLine
        ? [
            [0.2, 0.7],
            [0.8, 0.7],
          ]
        : rectangle([0.3, 0.3], [0.7, 0.7]);
      return draw(0);
    }
    const sides = corners.map((corner, index) => [corner, corners[(index + 1) % corners.length], index + 1]);
    if (isLine) sides.pop();
    const [from, to, index] = sides.sort((a, b) => apart(b[0], b[1]) - apart(a[0], a[1]))[0];
    corners.splice(index, 0, within([(from[0] + to[0]) / 2, (from[1] + to[1]) / 2]));
    draw(index);
  }

  function clear() {
    corners = [];
    draw();
  }

  function reverse() {
    corners.reverse();
    draw();
  }

  draw();
  return { element, draw, grow, clear, reverse, corners: () => corners };
}

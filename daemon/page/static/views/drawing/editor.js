// The form beside a zone, a line or a mask that is being drawn.

import { toast } from "../../core/dialogs.js";
import { h } from "../../core/dom.js";
import { button, field, form } from "../../core/widgets.js";
import { KINDS, isSame, replaceShape } from "./shapes.js";
import { sketch } from "./sketch.js";

const KEYS = "can be dragged, moved with the arrow keys, or removed with Delete.";
const HOW = {
  area: `Click each corner, or drag a rectangle. A corner ${KEYS}`,
  line: `Drag from one end to the other, or click each point. A point ${KEYS}`,
};
const REDRAWING = "If it is moved elsewhere, the states that it was taught are dropped.";

const typed = (text) => text.trim().replace(/\s+/g, " ").normalize();

/** Returns the layer to draw on, and the form. `old` is null for a new shape. */
export function shapeEditor(stream, kind, old, { isTaught, close }) {
  const isLine = kind === "line";
  const text = (attributes) => h("input", { required: true, maxlength: 80, dir: "auto", ...attributes });
  const called = text({ name: "name", value: old?.name, placeholder: isLine ? "gate" : "driveway" });
  const ways = (old?.directions ?? ["in", "out"]).map((value) => text({ value, oninput: () => shape.draw() }));
  const directions = () => ways.map(({ value }) => typed(value));
  const shape = sketch(old?.points ?? [], kind, directions);

  async function submit() {
    const [points, name] = [shape.corners(), typed(called.value)];
    if (points.length < KINDS[kind].least)
      throw new Error(isLine ? "It needs at least two points." : "It needs at least three corners.");
    const wanted = kind === "mask" ? { points } : { name, points, ...(isLine && { directions: directions() }) };
    // A rename is known by its unchanged corners. Watches and taught states then follow it.
    if (kind === "zone" && old && name !== old.name && !isSame(points, old.points))
      old = await replaceShape(stream, kind, old, { name: old.name, points });
    await replaceShape(stream, kind, old, wanted);
    toast(`Saved the ${kind}.`);
    await close();
  }

  const element = form(
    ".card.stack.editor",
    submit,
    h("h2", old ? `Change the ${kind}` : `New ${kind}`),
    h("p", KINDS[kind].hint, isTaught && ` ${REDRAWING}`),
    h("p.muted", HOW[isLine ? "line" : "area"]),
    h(
      "div.actions",
      button(isLine ? "Add a point" : "Add a corner", shape.grow, { icon: "add", kind: "small" }),
      isLine && button("Swap sides", shape.reverse, { kind: "small" }),
      button("Start again", shape.clear, { kind: "small" }),
    ),
    kind !== "mask" && field(isLine ? "Line name" : "Zone name", called),
    isLine && h("div.inline.ways", field("One way is", ways[0]), field("The other way is", ways[1])),
    h("div.actions", button(`Save ${kind}`, null, { kind: "primary" }), button("Cancel", close)),
  );
  return { layer: shape.element, element };
}

// Zones, lines and masks: how each is told, and how one is stored without touching the others.

import { path, send } from "../../core/api.js";
import { refresh, streamNamed } from "../../core/state.js";

export const KINDS = {
  zone: {
    title: "Zones",
    least: 3,
    about: "A zone names a place, for questions and watches. It can also be taught states, such as open and closed.",
    hint: "Feet count: someone is in a zone while they stand in it, so draw it on the ground.",
    loss: "Watches that speak of it will stop working.",
  },
  line: {
    title: "Lines",
    least: 2,
    about: "A line counts who crosses it, in each direction.",
    hint: "Feet count: draw it on the ground, all the way across the path.",
    loss: "Its crossings are no longer counted. They come back if it is drawn again.",
  },
  mask: {
    title: "Masks",
    least: 3,
    about: "What a mask covers is blacked out before anything looks at it, and in all pictures and clips.",
    hint: "It also covers the pictures and clips of the past.",
    loss: "What it covers will be seen again, in clips of the past too.",
  },
};

/** Each as {name, points, directions}. A mask has no name, and is known by its points. */
export function shapesOf(stream, kind) {
  if (kind === "mask") return stream.masks.map((points) => ({ points }));
  const whole = ([name, value]) => (kind === "zone" ? { name, points: value } : { name, ...value });
  return Object.entries(stream[`${kind}s`]).map(whole);
}

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

function stored(kind, shapes) {
  if (kind === "mask") return shapes.map(({ points }) => points);
  return Object.fromEntries(shapes.map(({ name, ...line }) => [name, kind === "zone" ? line.points : line]));
}

/** `old` is null for a new shape, and `shape` for one that goes. Returns the shape as it was stored. */
export async function replaceShape(name, kind, old, shape) {
  await refresh();
  const stream = streamNamed(name);
  if (!stream) throw new Error("This stream is gone.");
  const [shapes, key] = [shapesOf(stream, kind), `${kind}s`];
  const index = old ? shapes.findIndex((one) => isSame(one, old)) : shapes.length;
  if (index < 0) throw new Error(`This ${kind} has been changed or deleted elsewhere, so nothing was changed.`);
  if (shape?.name && shapes.some((one, at) => at !== index && one.name === shape.name))
    throw new Error(`There is already a ${kind} named ${shape.name}.`);
  const change = { [key]: stored(kind, shapes.toSpliced(index, 1, ...(shape ? [shape] : []))) };
  const row = await send("PATCH", path`api/streams/${name}`, { ...change, before: { [key]: stream[key] } });
  await refresh();
  return shape && shapesOf(row, kind).find((one) => (shape.name ? one.name === shape.name : true));
}

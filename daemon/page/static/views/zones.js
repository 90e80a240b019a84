// A stream's zones, lines and masks, on a picture of it.

import { confirmed, toast } from "../core/dialogs.js";
import { fill, h, refill } from "../core/dom.js";
import { offset, toSeconds, toTime } from "../core/format.js";
import { picture, scrubber, shapeLayer } from "../core/picture.js";
import { choose } from "../core/route.js";
import { on, state, streamNamed, uploadNamed } from "../core/state.js";
import { button, noStreams, streamSelect } from "../core/widgets.js";
import { shapeEditor } from "./drawing/editor.js";
import { KINDS, isSame, replaceShape, shapesOf } from "./drawing/shapes.js";
import { teaching } from "./drawing/teaching.js";
import { startWatching, watchAgain } from "./managing/replaying.js";

// Of a live stream. Over more, one step of the slider would pass over too much.
const REACH_SECONDS = 3 * 3600;

export function zones(params, signal) {
  const { name, title } =
    streamNamed(params.stream) ?? state.streams.find((one) => one.state === "live") ?? state.streams[0] ?? {};
  if (!name) return noStreams("zone");
  const [saved, draft, editor, lists] = [h("div.layer"), h("div.layer"), h("div"), h("div.stack")];
  const shown = picture(name, signal, saved, draft);
  // An upload that has not been watched has no times yet, only seconds.
  const isUnwatched = () => !streamNamed(name)?.start && !!uploadNamed(name);
  const slider = scrubber(
    name,
    (time) => shown.show(isUnwatched() ? toSeconds(time) : time),
    isUnwatched() ? (time) => offset(toSeconds(time)) : undefined,
  );
  const states = teaching(name, () => shown.view?.time, signal);
  let edited = null;
  shown.onview = ({ seconds }) => {
    shown.say("picture", "There is no picture to draw on.");
    if (seconds) slider.span(toTime(0), toTime(seconds));
  };

  function latest() {
    const { live, start, end } = streamNamed(name);
    if (isUnwatched()) slider.move(toTime(0));
    if (!start) return shown.show();
    slider.span(live ? toTime(Math.max(toSeconds(start), toSeconds(end) - REACH_SECONDS)) : start, end);
    const time = slider.move(live ? end : start);
    return shown.show(live ? null : time);
  }

  function edit(kind, shape) {
    if (!shown.view?.picture) throw new Error("There is no picture to draw on yet.");
    const isTaught = kind === "zone" && states.isTaught(shape?.name);
    const { layer, element } = shapeEditor(name, kind, shape, { isTaught, close });
    edited = shape;
    draw();
    lists.hidden = true;
    fill(draft, layer);
    fill(editor, element);
    editor.querySelector("button").focus({ preventScroll: true });
    shown.element.scrollIntoView({ block: "nearest" });
  }

  async function close() {
    edited = null;
    fill(draft);
    fill(editor);
    lists.hidden = false;
    draw();
    lists.querySelector("button")?.focus({ preventScroll: true });
    await states.reload();
  }

  function list(stream, kind) {
    const [fixed, shapes] = [stream.fixed.includes(`${kind}s`), shapesOf(stream, kind)];
    function row(shape, index) {
      const label = shape.name ?? `Mask ${index + 1}`;
      async function remove() {
        if (!(await confirmed(`Delete ${label}?`, KINDS[kind].loss, "Delete"))) return;
        await replaceShape(name, kind, shape, null);
        toast(`Deleted the ${kind}.`);
        await close();
      }
      const tools = [
        button(`Change ${label}`, () => edit(kind, shape), { icon: "edit", kind: "quiet bare admin" }),
        button(`Delete ${label}`, remove, { icon: "remove", kind: "quiet bare admin" }),
      ];
      const head = h("div.actions", h("h3.grow", { dir: "auto" }, label), !fixed && tools);
      return h("div.shape", head, kind === "zone" && stream.start && states.of(shape.name));
    }
    const add = fixed
      ? h("span.badge", { title: "Whoever set up framelore has fixed these." }, "Fixed")
      : button(`Draw a ${kind}`, () => edit(kind, null), { icon: "add", kind: "small admin" });
    return h(
      "section.card.stack",
      h("div.actions", h("h2.grow", KINDS[kind].title), add),
      shapes.length ? shapes.map(row) : h("p.muted", KINDS[kind].about),
      kind === "zone" && states.orphans,
    );
  }

  let masks = streamNamed(name).masks;
  function draw() {
    const stream = streamNamed(name);
    if (!stream) return;
    const all = Object.keys(KINDS).map((kind) => shapesOf(stream, kind));
    const phase = uploadNamed(name)?.state;
    refill(saved, [all, edited], () => shapeLayer(stream, (shape) => !isSame(shape, edited?.name ?? edited?.points)));
    refill(lists, [all, phase, !stream.start], () => [
      phase === "held" && replayCard(name, phase),
      (phase === "held" ? ["mask", "zone", "line"] : ["zone", "line", "mask"]).map((kind) => list(stream, kind)),
      phase === "done" && stream.masks.length > 0 && replayCard(name, phase),
    ]);
    if (!isSame(masks, (masks = stream.masks))) shown.show(isUnwatched() ? toSeconds(slider.time()) : shown.view?.time);
  }

  on("streams", draw, signal);
  draw();
  latest();
  const head = h(
    "div.card-head",
    state.streams.length > 1 ? streamSelect(name, (stream) => choose({ stream })) : h("h2", { dir: "auto" }, title),
  );
  const foot = h("div.card-foot", slider.element, streamNamed(name).live && button("Now", latest, { kind: "small" }));
  return h("div.focus.drawn", h("section.card.flush", head, shown.element, foot), h("div", editor, lists));
}

function replayCard(name, phase) {
  const [text, action] =
    phase === "held"
      ? [
          "Nothing has looked at it yet. Mask what must not be seen.",
          button("Start watching", () => startWatching(name), { kind: "primary" }),
        ]
      : [
          "What was noticed before a mask was drawn is still remembered.",
          button("Watch again", () => watchAgain(name), { icon: "again" }),
        ];
  return h("section.card.stack.admin", h("p", text), h("div.actions", action));
}

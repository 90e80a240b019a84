// A stream's zones and masks, on a picture of it.

import { path, send } from "../core/api.js";
import { confirmed, toast } from "../core/dialogs.js";
import { fill, h } from "../core/dom.js";
import { toSeconds, toTime } from "../core/format.js";
import { picture, scrubber, zoneLayer } from "../core/picture.js";
import { choose } from "../core/route.js";
import { refresh, state, streamNamed } from "../core/state.js";
import { NAME_RULE, button, field, form, noStreams, streamSelect } from "../core/widgets.js";
import { sketch } from "./sketch.js";
import { teaching } from "./teaching.js";

// Of a live stream. Over more, one step of the slider would pass over too much.
const REACH_SECONDS = 3 * 3600;
const ABOUT = {
  zone: "A zone names a place, for questions and watches. It can also be taught states, such as open and closed.",
  mask: "What a mask covers is blacked out before anything looks at it, and in clips.",
};

export function zones(params, signal) {
  const { name } =
    streamNamed(params.stream) ?? state.streams.find((one) => one.state === "live") ?? state.streams[0] ?? {};
  if (!name) return noStreams("zone");
  const [saved, draft, editor, lists] = [h("div.layer"), h("div.layer"), h("div"), h("div.stack")];
  const shown = picture(name, signal, saved, draft);
  const slider = scrubber(name, (time) => shown.show(time));
  const states = teaching(name, () => shown.view?.time, signal);
  shown.onview = () => shown.say("picture", "There is no picture to draw on.");

  function latest() {
    const { live, start, end } = streamNamed(name);
    if (!start) return shown.show();
    slider.span(live ? toTime(Math.max(toSeconds(start), toSeconds(end) - REACH_SECONDS)) : start, end);
    const time = slider.move(live ? end : start);
    return shown.show(live ? null : time);
  }

  /** `key` is a zone's name or a mask's number, and null for a new one. No corners removes it. */
  async function store(kind, key, corners, called) {
    // Someone else may have drawn since the last poll.
    await refresh();
    const { zones: named, masks } = streamNamed(name);
    if (called && called !== key && Object.hasOwn(named, called))
      throw new Error(`There is already a zone named ${called}.`);
    const others = Object.entries(named).filter(([one]) => one !== key);
    // A rename is known by its unchanged corners. Watches and taught states then follow it.
    if (called && key !== null && called !== key && Object.hasOwn(named, key))
      await send("PATCH", path`api/streams/${name}`, { zones: Object.fromEntries([...others, [called, named[key]]]) });
    const change =
      kind === "zone"
        ? { zones: Object.fromEntries(corners ? [...others, [called, corners]] : others) }
        : { masks: masks.toSpliced(key ?? masks.length, 1, ...(corners ? [corners] : [])) };
    await send("PATCH", path`api/streams/${name}`, change);
    await refresh();
    toast(`${corners ? "Saved" : "Deleted"} the ${kind}.`);
    close();
    await Promise.all([states.reload(), kind === "mask" && shown.show(shown.view?.time)]);
  }

  function edit(kind, key, corners = []) {
    if (!shown.view?.picture) throw new Error("There is no picture to draw on yet.");
    draw(kind, key);
    const shape = sketch(corners, kind);
    const called =
      kind === "zone" &&
      h("input", { name: "name", value: key, required: true, placeholder: "driveway", ...NAME_RULE });
    async function submit(values) {
      if (shape.corners().length < 3) throw new Error("It needs at least three corners.");
      await store(kind, key, shape.corners(), values.name);
    }
    lists.hidden = true;
    fill(draft, shape.element);
    fill(
      editor,
      form(
        ".card.stack.editor",
        submit,
        h("h2", key === null ? `New ${kind}` : `Change the ${kind}`),
        h(
          "p.muted",
          "Click each corner, or drag a rectangle. A corner can be dragged, moved with the arrow keys, or removed with Delete.",
        ),
        h(
          "div.actions",
          button("Add a corner", shape.grow, { icon: "add", kind: "small" }),
          button("Start again", shape.clear, { kind: "small" }),
        ),
        called && field("Zone name", called),
        h("div.actions", button(`Save ${kind}`, null, { kind: "primary" }), button("Cancel", close)),
      ),
    );
    editor.querySelector("button").focus({ preventScroll: true });
    shown.element.scrollIntoView({ block: "nearest" });
  }

  function list(kind, title, entries, extra) {
    const fixed = streamNamed(name).fixed.includes(`${kind}s`);
    function row([key, corners]) {
      const label = kind === "zone" ? key : `Mask ${key + 1}`;
      const loss =
        kind === "zone"
          ? "Watches that speak of it will stop working."
          : "What it covers will be seen again, in clips of the past too.";
      const remove = async () => (await confirmed(`Delete ${label}?`, loss, "Delete")) && store(kind, key, null);
      const tools = [
        button(`Change ${label}`, () => edit(kind, key, corners), { icon: "edit", kind: "quiet bare admin" }),
        button(`Delete ${label}`, remove, { icon: "remove", kind: "quiet bare admin" }),
      ];
      return h("div.shape", h("div.actions", h("h3.grow", label), !fixed && tools), extra?.(key));
    }
    const add = fixed
      ? h("span.badge", "From the settings")
      : button(`Draw a ${kind}`, () => edit(kind, null), { icon: "add", kind: "small admin" });
    return h(
      "section.card.stack",
      h("div.actions", h("h2.grow", title), add),
      entries.length ? entries.map(row) : h("p.muted", ABOUT[kind]),
    );
  }

  function close() {
    draw();
    lists.querySelector("button")?.focus({ preventScroll: true });
  }

  /** All but the shape that is being changed. */
  function draw(kind, key) {
    const { zones: named, masks } = streamNamed(name);
    const rest = Object.fromEntries(Object.entries(named).filter(([one]) => kind !== "zone" || one !== key));
    fill(
      saved,
      zoneLayer(
        rest,
        masks.filter((_, index) => kind !== "mask" || index !== key),
      ),
    );
    fill(lists, list("zone", "Zones", Object.entries(named), states.of), list("mask", "Masks", [...masks.entries()]));
    fill(draft);
    fill(editor);
    lists.hidden = false;
  }

  draw();
  latest();
  const head = h(
    "div.card-head",
    state.streams.length > 1 ? streamSelect(name, (stream) => choose({ stream })) : h("h2", name),
  );
  const foot = h("div.card-foot", slider.element, streamNamed(name).live && button("Now", latest, { kind: "small" }));
  return h("div.focus.drawn", h("section.card.flush", head, shown.element, foot), h("div", editor, lists));
}

// The mode, which shows on every view, and the dialog that sets it.

import { get, path, poll, send } from "../core/api.js";
import { dialog, toast } from "../core/dialogs.js";
import { h, refill } from "../core/dom.js";
import { clock, joined, sentence } from "../core/format.js";
import { icon } from "../core/icons.js";
import { state } from "../core/state.js";
import { button, field, form, notice, select } from "../core/widgets.js";

const POLL_SECONDS = 3;
const ICONS = { home: "home", away: "lock", night: "dark" };

const iconOf = (mode) => icon(Object.hasOwn(ICONS, mode?.like ?? mode?.name) ? ICONS[mode.like ?? mode.name] : "shield");

export function modeSwitch() {
  const control = h("button.button.mode-switch", { type: "button", hidden: true, onclick: open });
  const choices = h("div.stack");
  let asked = 0;
  let box;

  async function load() {
    const turn = ++asked;
    const now = await get("api/mode");
    // A reply from before a change must not show the old mode.
    if (turn !== asked) return;
    const title = now.mode ? sentence(now.mode) : "No mode set";
    control.hidden = false;
    control.ariaLabel = `Mode: ${now.mode ?? "not set"}`;
    control.classList.toggle("set", !!now.mode);
    refill(control, now, () => [iconOf(now.modes.find(({ name }) => name === now.mode)), h("bdi", title), now.mode && h("small", "mode")]);
    refill(choices, now, () => [
      !now.mode && notice("warn", "No mode is set, so every watch may fire."),
      h(
        "div.modes",
        now.modes.map((mode) => choice(mode, now)),
      ),
    ]);
  }

  function choice(mode, now) {
    const { name, like, added } = mode;
    const chosen = name === now.mode;
    async function set() {
      await send("PUT", "api/mode", { mode: name });
      await load();
      box.close();
      toast(`The mode is ${name}.`);
    }
    const about = joined(like && `Counts as ${like}`, chosen && `Since ${clock(now.since, "short")}`);
    const label = [iconOf(mode), h("span", h("bdi", sentence(name)), about && h("small", about))];
    const remove = () => send("DELETE", path`api/modes/${name}`).then(load);
    return h(
      "div.actions",
      button(label, set, {
        kind: "mode",
        "aria-pressed": `${chosen}`,
        "data-keep": `mode-${name}`,
        disabled: state.role !== "admin",
      }),
      added && button(`Remove ${name}`, remove, { icon: "remove", kind: "quiet bare admin" }),
    );
  }

  function open() {
    const help = h("p.muted", "A watch can say “while I'm away” or “in night mode”. The others fire in any mode.");
    box = dialog("Mode", [choices, help, h("details.admin", h("summary", "Add a mode"), adding(load))], "narrow");
  }

  poll(load, POLL_SECONDS);
  return control;
}

function adding(added) {
  async function submit({ name, like }) {
    await send("POST", "api/modes", { name, like: like || null });
    element.reset();
    await added();
  }
  const likes = [["", "Only itself"], ...Object.keys(ICONS).map((name) => [name, sentence(name)])];
  const element = form(
    ".inline",
    submit,
    field("Name", h("input", { name: "name", required: true, maxlength: 40, dir: "auto", placeholder: "Vacation" })),
    field("Counts as", select({ name: "like" }, likes)),
    button("Add", null),
  );
  return element;
}

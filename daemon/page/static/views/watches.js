// The watches, and what they have fired for.

import { all, path, poll, send } from "../core/api.js";
import { confirmed, dialog, toast } from "../core/dialogs.js";
import { h, refill } from "../core/dom.js";
import { follow } from "../core/follow.js";
import { freeName, on, state, titleOf } from "../core/state.js";
import { button, empty, heading, notice, tabs } from "../core/widgets.js";
import { plainCause } from "../core/words.js";
import { alerts } from "./alerts.js";
import { trial, watchForm } from "./watch_form.js";
import { zones } from "./zones.js";

const POLL_SECONDS = 5;
const STARTERS = [
  { name: "car-stops", label: "A car stops", when: "a vehicle stops" },
  { name: "lingers", label: "Someone lingers, but not passers-by", when: "someone lingers, but not passers-by" },
  { name: "parcel", label: "A parcel is left or taken", when: "a parcel is left or taken" },
];

export function watchesView(params, signal) {
  const body = params.tab === "zones" ? zones(params, signal) : watches(signal);
  return h(
    "div.stack",
    heading("Watches"),
    tabs("watches", params, { "": "Watches and alerts", zones: "Zones and states" }),
    body,
  );
}

function watches(signal) {
  const [list, quick] = [h("div.stack"), h("div.starters")];
  let items = [];
  const taken = () => items.map(({ name }) => name);

  async function read() {
    items = await all("api/watches", {}, signal);
    const unused = STARTERS.filter(({ when }) => !items.some((watch) => watch.when === when));
    refill(quick, unused, () => unused.map((one) => starter(one, taken, reload)));
    return [items, state.streams.some((stream) => stream.live)];
  }
  function render([items, anyLive]) {
    if (!items.length) {
      return empty("watches", "No watches yet", "A watch waits for something on a live stream, and raises an alert.");
    }
    const idle = !anyLive && items.some((watch) => !watch.scheduled);
    return [
      idle && notice("warn", "There is no live stream yet. Watches don't fire on recordings."),
      items.map((watch) => card(watch, reload)),
    ];
  }

  const reload = follow(list, read, render, signal);
  on("alert", reload, signal);
  poll(reload, POLL_SECONDS, signal);
  const writing = h("section.card.stack.admin", h("h2", "New watch"), quick, watchForm({ taken, saved: reload }));
  return h("div.columns", h("div.stack", writing, list), alerts((name) => watchTitle(items, name), signal));
}

/** What heads a watch's alerts. Its name may only be made from its words, and then those read better. */
export function watchTitle(watches, name) {
  const watch = watches.find((one) => one.name === name);
  return watch?.title ?? watch?.when ?? watch?.exact ?? watch?.ask ?? name;
}

function starter({ name, label, when }, taken, reload) {
  async function start() {
    await send("POST", "api/watches", { name: freeName(name, taken()), when });
    toast(`Watching for: ${when}.`);
    await reload();
  }
  return button(label, start, { icon: "add", kind: "small" });
}

function card(watch, reload) {
  const { enabled, armed, understood, error, active, added, scheduled } = watch;
  const [name, address] = [watch.title ?? watch.name, path`api/watches/${watch.name}`];
  async function onchange({ target }) {
    try {
      await send("PATCH", address, { enabled: target.checked });
      await reload();
    } catch (fault) {
      target.checked = enabled;
      toast(fault.message, { bad: true });
    }
  }
  async function remove() {
    if (!(await confirmed(`Delete ${name}?`, "The alerts that it has raised stay.", "Delete"))) return;
    await send("DELETE", address);
    await reload();
  }
  function edit() {
    const box = dialog(`Change ${name}`, watchForm({ watch, saved: () => reload().then(() => box.close()) }));
  }
  async function backtest() {
    dialog(`${name} on the past`, await trial({ name: watch.name }, watch.streams));
  }
  return h(
    `article.card.stack.watch.${enabled ? "" : "off"}`,
    h(
      "div.actions",
      h("input.switch.admin", {
        type: "checkbox",
        role: "switch",
        checked: enabled,
        "aria-label": `${name} is on`,
        "data-keep": `on-${name}`,
        onchange,
      }),
      h("h3.grow", { dir: "auto" }, watch.when ?? watch.exact ?? watch.ask),
      active.length > 0 && h("span.badge.dot.down", `Firing on ${active.map(titleOf).join(", ")}`),
      !enabled && h("span.badge", "Off"),
      enabled && !armed && h("span.badge", "Quiet in this mode"),
    ),
    error ? notice("bad", plainCause(error)) : h("p.muted", understood),
    h(
      "div.actions",
      h("small.muted.grow", h("bdi", name), !added && " · from the settings"),
      !scheduled && button("Try on the past", backtest, { kind: "quiet small", "data-keep": `try-${name}` }),
      added && button(`Change ${name}`, edit, { icon: "edit", kind: "quiet bare admin", "data-keep": `edit-${name}` }),
      added && button(`Delete ${name}`, remove, { icon: "remove", kind: "quiet bare admin" }),
    ),
  );
}

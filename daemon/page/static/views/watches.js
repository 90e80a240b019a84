// The watches, and what they have fired for.

import { get, path, poll, send } from "../core/api.js";
import { confirmed, dialog, toast } from "../core/dialogs.js";
import { h, refill } from "../core/dom.js";
import { on } from "../core/state.js";
import { button, empty, failure, heading, notice, tabs, waiting } from "../core/widgets.js";
import { alerts } from "./alerts.js";
import { trial, watchForm } from "./watch_form.js";
import { zones } from "./zones.js";

const POLL_SECONDS = 5;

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
  const list = h("div.stack", waiting());
  let items = [];

  async function load() {
    try {
      ({ items } = await get("api/watches", {}, signal));
      const none = () =>
        empty("watches", "No watches yet", "A watch waits for something on a live stream, and raises an alert.");
      refill(list, items, () => (items.length ? items.map((watch) => card(watch, load)) : none()));
    } catch (error) {
      refill(list, error.message, () => failure(error, load));
    }
  }

  on("alert", load, signal);
  poll(load, POLL_SECONDS, signal);
  const writing = h(
    "section.card.stack.admin",
    h("h2", "New watch"),
    watchForm({ taken: () => items.map(({ name }) => name), saved: load }),
  );
  return h("div.columns", h("div.stack", writing, list), alerts(signal));
}

function card(watch, reload) {
  const { name, enabled, understood, error, active, added, scheduled } = watch;
  const address = path`api/watches/${name}`;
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
    dialog(`${name} on the past`, await trial({ name }, watch.streams));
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
      active.length > 0 && h("span.badge.dot.down", `Firing on ${active.join(", ")}`),
      !enabled && h("span.badge", "Off"),
    ),
    error ? notice("bad", error) : h("p.muted", understood),
    h(
      "div.actions",
      h("small.muted.grow", name, !added && " · from the settings"),
      !scheduled && button("Try on the past", backtest, { kind: "quiet small", "data-keep": `try-${name}` }),
      added && button(`Change ${name}`, edit, { icon: "edit", kind: "quiet bare admin", "data-keep": `edit-${name}` }),
      added && button(`Delete ${name}`, remove, { icon: "remove", kind: "quiet bare admin" }),
    ),
  );
}

// What has fired, the newest first.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { place, shot } from "../core/evidence.js";
import { followPages } from "../core/follow.js";
import { joined, length, toSeconds } from "../core/format.js";
import { on } from "../core/state.js";
import { empty } from "../core/widgets.js";

/** `nameOf` gives the name to show for a watch. */
export function alerts(nameOf, signal) {
  const list = h("div");
  const render = (items) =>
    items.length
      ? h("ol.alerts", items.map((alert) => alertRow(alert, nameOf(alert.watch))))
      : empty("watches", "Nothing has fired yet", "Alerts appear here as they are raised.");
  const reload = followPages(list, (cursor) => get("api/alerts", { cursor }, signal), render, signal);
  on("alert", reload, signal);
  return h("section.card.stack", { "aria-label": "What fired" }, h("h2", "What fired"), list);
}

export function alertRow({ stream, time, end, description, picture, doubted, evidence }, watch) {
  const seconds = end && toSeconds(end) - toSeconds(time);
  const lasted = seconds >= 1 && `for ${length(seconds)}`;
  const shown = evidence[0] && { ...evidence[0], text: description, frame: picture };
  return h(
    `li.${doubted ? "doubted" : ""}`,
    shown && shot(shown, { lead: true }),
    h("div", h("p", { dir: "auto" }, description), h("small.muted", joined(watch, place({ stream, time }), lasted))),
  );
}

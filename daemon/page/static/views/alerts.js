// What has fired, the newest first.

import { get, poll } from "../core/api.js";
import { h } from "../core/dom.js";
import { place, shot } from "../core/evidence.js";
import { joined, length, toSeconds } from "../core/format.js";
import { on } from "../core/state.js";
import { empty, loaded, paged } from "../core/widgets.js";

// For alerts that came while the WebSocket was away.
const POLL_SECONDS = 15;

export function alerts(signal) {
  const list = h("div");
  let newest;
  function render(items) {
    newest = items[0]?.id;
    return items.length
      ? h("ol.alerts", items.map(alertRow))
      : empty("watches", "Nothing has fired yet", "Alerts appear here as they are raised.");
  }
  const reload = loaded(list, () => paged((cursor) => get("api/alerts", { cursor }, signal), render));
  on("alert", reload, signal);
  poll(
    async () => (await get("api/alerts", { limit: 1 }, signal)).items[0]?.id !== newest && reload(),
    POLL_SECONDS,
    signal,
  );
  return h("section.card.stack", { "aria-label": "What fired" }, h("h2", "What fired"), list);
}

export function alertRow({ watch, stream, time, end, text, evidence }) {
  const lasted = end && `for ${length(toSeconds(end) - toSeconds(time))}`;
  return h(
    "li",
    evidence[0] && shot(evidence[0], { lead: true }),
    h("div", h("p", { dir: "auto" }, text), h("small.muted", joined(watch, place({ stream, time }), lasted))),
  );
}

// Incidents by day, the unusual first, with a mark for those that have been seen.

import { all, get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { thumbnail } from "../core/evidence.js";
import { follow, followPages } from "../core/follow.js";
import { dayOf, joined, length, moment, toSeconds, toTime } from "../core/format.js";
import { icon } from "../core/icons.js";
import { play } from "../core/player.js";
import { choose, go, href } from "../core/route.js";
import { saveClip } from "../core/saving.js";
import { state, streamNamed, titleOf } from "../core/state.js";
import { button, empty, heading, notice, select, streamPicker } from "../core/widgets.js";

const PAGE = 48;
const DAY_SECONDS = 86400;
const NOTABLE_GAP_SECONDS = 300;
const KINDS = [
  ["", "Everything"],
  ["person", "People"],
  ["vehicle", "Vehicles"],
  ["animal", "Animals"],
  ["left,taken", "Left or taken"],
  ["motion", "Other motion"],
];

/** With no view in the address, the page opens on this one once a camera has something to show. */
export async function openFirst() {
  if (location.hash.length > 2) return;
  const { items = [] } = await get("api/incidents", { limit: 3 }).catch(() => ({}));
  if (items.some((one) => one.steady)) history.replaceState(null, "", href("review"));
}

export function reviewView(params, signal) {
  const stream = streamNamed(params.stream)?.name;
  const own = state.streams.filter((one) => !stream || one.name === stream);
  const zones = [...new Set(own.flatMap((one) => Object.keys(one.zones ?? {})))];
  const day = new Date(`${params.day}T00:00`);
  const filters = {
    kind: KINDS.find(([value]) => value && value === params.kind)?.[0].split(","),
    zone: zones.includes(params.zone) ? params.zone : null,
    unusual: params.unusual ? true : null,
    seen: params.unseen ? false : null,
    since: +day ? day.toISOString() : null,
    until: +day ? toTime(new Date(day).setDate(day.getDate() + 1) / 1000 - 0.001) : null,
  };
  const filtered = Object.values(filters).some((value) => value != null);
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const narrowed = Object.entries(filters).some(([key, value]) => key !== "seen" && value != null);

  function render(items) {
    if (!items.length) return nothing(filtered, params);
    // What arrives while the button is being pressed has not been seen.
    const until = toTime(Math.max(...items.map((one) => toSeconds(one.time))));
    const markAll = () => send("POST", "api/incidents/seen", { until, streams: stream && [stream] });
    const offered = !narrowed && items.some((one) => !one.seen);
    const tool = offered && button("Mark all as seen", markAll, { kind: "small quiet admin" });
    const days = [...Map.groupBy(items, (one) => one.day)];
    return days.map(([date, some], index) => daySection(date, some, index === 0 && tool));
  }

  const list = h("div.review");
  const page = (cursor) => get("api/incidents", { stream, ...filters, timezone, cursor, limit: PAGE }, signal);
  followPages(list, page, render, signal);
  const picker = streamPicker(stream, signal, { zone: "" });
  return h("div.stack", heading("Review", picker), filterBar(params, filters, zones), unwatched(own, signal), list);
}

/** A camera that was down must not look like a quiet one. */
function unwatched(streams, signal) {
  const [box, live] = [h("div.stack.unwatched"), streams.filter((one) => one.live && one.start).map((one) => one.name)];
  async function read() {
    const since = toTime(Math.max(...state.streams.map((one) => toSeconds(one.end ?? 0))) - DAY_SECONDS);
    const gaps = (await all("api/timeline", { kind: "gap", stream: live, since }, signal)).filter(
      (one) => one.sense === "sight",
    );
    return [...Map.groupBy(gaps, (one) => one.stream)]
      .map(([name, own]) => [name, own.reduce((sum, one) => sum + one.duration, 0)])
      .filter(([, seconds]) => seconds >= NOTABLE_GAP_SECONDS)
      .map(([name, seconds]) => `${titleOf(name)} for ${length(seconds)}`);
  }
  const render = (told) => told.length > 0 && notice("warn", `Not watched in the last day: ${told.join(", ")}.`);
  if (live.length) follow(box, read, render, signal);
  return box;
}

function filterBar(params, filters, zones) {
  const toggle = (label, key) =>
    button(label, () => choose({ [key]: params[key] ? "" : "1" }), {
      kind: "chip small",
      "aria-pressed": String(!!params[key]),
      "data-keep": key,
    });
  const choice = (label, key, value, options) => {
    const onchange = ({ target }) => choose({ [key]: target.value });
    return select({ "aria-label": label, "data-keep": key, value: value ?? "", onchange }, options);
  };
  // A year that is being typed passes through 0002.
  const onchange = ({ target }) => (!target.value || target.value >= "1970") && choose({ day: target.value });
  return h(
    "div.actions.filters",
    toggle("Not seen", "unseen"),
    toggle("Unusual", "unusual"),
    choice("Kind", "kind", filters.kind?.join(), KINDS),
    zones.length > 0 && choice("Zone", "zone", filters.zone, [["", "Anywhere"], ...zones.map((one) => [one, one])]),
    h("input", { type: "date", "aria-label": "Day", "data-keep": "day", value: params.day, onchange }),
  );
}

function nothing(filtered, params) {
  if (!filtered) return empty("review", "Nothing to review", "Visits, vehicles, animals and parcels gather here.");
  const clear = button("Clear the filters", () => go("review", { stream: params.stream }));
  const why = params.unusual && "Nothing counts as unusual until a camera has watched that hour on five days.";
  return empty("review", params.unseen ? "Nothing new" : "Nothing like that", why, clear);
}

function daySection(date, items, tool) {
  return h(
    "section.stack",
    h("div.actions.day", h("h2.grow", dayName(date)), tool),
    h("ol.incidents", items.map(card)),
  );
}

function dayName(date) {
  const [day, now] = [new Date(`${date}T00:00`), new Date()];
  if (date === dayOf(now)) return "Today";
  if (date === dayOf(new Date(now.getFullYear(), now.getMonth(), now.getDate() - 1))) return "Yesterday";
  const year = day.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return day.toLocaleDateString([], { weekday: "long", day: "numeric", month: "long", year });
}

/** The day stands above it. */
function timeOf({ stream, time }) {
  const { live, dated } = streamNamed(stream) ?? {};
  return live || dated ? new Date(time).toLocaleTimeString([], { timeStyle: "short" }) : moment(stream, time);
}

function card(item) {
  const { id, stream, time, text, title, frame, clip, seen, unusual, reason, closed, duration } = item;
  const mark = (value) => send("POST", "api/incidents/seen", { ids: [id], seen: value });
  function open() {
    play(item, { lead: true });
    // The mark is a courtesy here, and the clip should not be covered by its failure.
    if (!seen && state.role !== "reader") mark(true).catch(() => {});
  }
  const where = joined(timeOf(item), state.streams.length > 1 && titleOf(stream));
  return h(
    `li.incident.${seen ? "seen" : "new"}`,
    h(
      "button.shot",
      { type: "button", "aria-label": `${clip ? "Play" : "Show"} ${title}, ${where}`, "data-keep": id, onclick: open },
      thumbnail(frame),
      clip && h("span.stamp", icon("play"), duration >= 1 && length(Math.round(duration))),
    ),
    h(
      "div.about",
      h(
        "div.actions",
        h("h3.grow", { dir: "auto", title: where }, where),
        clip && button("Save the clip", () => saveClip(item), { icon: "download", kind: "quiet bare small save" }),
        button(seen ? "Mark as not seen" : "Mark as seen", () => mark(!seen), {
          icon: seen ? "seen" : "unseen",
          kind: "quiet bare small admin",
          "data-keep": `seen-${id}`,
        }),
      ),
      h("p", { dir: "auto" }, text.replace(/(\d) (s|min|h)\b/g, "$1\u00a0$2")),
      unusual && h("small.reason", h("span.badge.paused", "Unusual"), " ", reason),
      !closed && h("span.badge.dot.live", "Going on"),
    ),
  );
}

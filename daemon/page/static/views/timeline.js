// A day of the live streams, or the whole of a recording. Or what a search finds.

import { get } from "../core/api.js";
import { h, refill } from "../core/dom.js";
import { evidenceList } from "../core/evidence.js";
import { follow, followPages } from "../core/follow.js";
import { dateOf, dayOf, joined, toSeconds, toTime } from "../core/format.js";
import { icon } from "../core/icons.js";
import { choose, href } from "../core/route.js";
import { saveClip, saveHits } from "../core/saving.js";
import { on, state, streamNamed, titleOf } from "../core/state.js";
import { button, check, empty, form, heading, streamPicker } from "../core/widgets.js";
import { crossingCounts, readCrossings } from "./crossings.js";
import { episodes } from "./episodes.js";
import { histogram, readHistogram } from "./histogram.js";
import { forgetTime } from "./managing/forgetting.js";
import { unfinishedNotices } from "./unfinished.js";

const PAGE = 200;
const SEARCH_PAGE = 24;
const SAVED_SECONDS = 60;

export function timelineView(params, signal) {
  const name = (streamNamed(params.stream) ?? (state.streams.length === 1 ? state.streams[0] : null))?.name;
  const body = params.q ? results(params, name, signal) : stretch(params, name, signal);
  const picker = streamPicker(name, signal, { day: "" });
  const forget = button("Forget…", () => forgetTime(name), { icon: "forget", kind: "quiet bare admin" });
  return h("div.stack", heading("Timeline", picker, forget), searchBar(params), unfinishedNotices(name, signal), body);
}

function searchBar({ q, exact }) {
  // `asked` makes the same words a new search.
  const submit = ({ q: words, exact }) =>
    choose({ q: words.trim(), exact: words.trim() && exact, asked: words.trim() === q && Date.now() });
  const input = h("input", {
    type: "search",
    name: "q",
    value: q,
    "aria-label": "Search",
    placeholder: "Search words and pictures",
    "data-slash": true,
    "data-keep": "q",
  });
  input.addEventListener("input", () => q && !input.value && choose({ q: "", exact: "" }));
  const literal = check("Exact words", {
    name: "exact",
    checked: !!exact,
    "data-keep": "exact",
    onchange: () => q && input.form.requestSubmit(),
  });
  return form(
    ".search",
    submit,
    h("div.with-icon", icon("search"), input),
    literal,
    button("Search", null, { "data-keep": "search" }),
  );
}

function results({ q, exact }, stream, signal) {
  const list = h("div");
  const found = (cursor) =>
    get("api/search", { q, exact: !!exact, stream, cursor, limit: SEARCH_PAGE }, signal);
  const nothing = () =>
    empty("search", "Nothing was found", exact ? "Try it without “Exact words”." : "Try other words.");
  // A search is a question, and counts against the limit on those. So it is answered once, and not at each change.
  const pages = new Map();
  async function page(cursor) {
    if (!pages.has(cursor)) pages.set(cursor, await found(cursor));
    return pages.get(cursor);
  }
  let closest = 0;
  const save = button("Save clips", () => saveHits({ q, exact, stream, closest }), { icon: "download", kind: "small" });
  function draw(items) {
    closest = items.length;
    save.hidden = !items.some((item) => item.clip);
    return items.length ? evidenceList(items) : nothing();
  }
  save.hidden = true;
  followPages(list, page, draw, signal);
  const back = button("Back to the timeline", () => choose({ q: "", exact: "" }), {
    icon: "left",
    kind: "quiet small",
  });
  return [
    h("div.actions", back, h("span.grow"), save),
    h("small.muted", exact ? "Each time that it was said or shown" : "Closest first"),
    list,
  ];
}

const held = () => state.streams.filter((one) => one.start);

function stretch(params, stream, signal) {
  const own = () => held().filter((one) => !stream || one.name === stream);
  const recording = !!stream && own().some((one) => !one.live && !one.dated);
  const asked = new Date(`${params.day}T00:00`);
  const [days, others, chart, list, counts] = [h("div"), h("div.actions.others"), h("div.chart"), h("div"), h("div")];
  let from = null;

  /** Unless a day was asked for, it moves on with a recording's end, and at midnight. */
  function span() {
    const last = new Date(Math.max(...(own().length ? own() : held()).map((one) => new Date(one.end))));
    const day = Number.isNaN(+asked) ? new Date(`${dayOf(last)}T00:00`) : asked;
    const [since, until] = (recording ? [own()[0].start, own()[0].end] : [day, shifted(day, 1)]).map(toSeconds);
    return { stream, recording, day, since, until };
  }

  function drawDays() {
    const { day, since, until } = span();
    const elsewhere = own().filter((one) => toSeconds(one.end) < since || toSeconds(one.start) >= until);
    const links = elsewhere.map(({ name, end }) => [name, joined(titleOf(name), dateOf(end))]);
    const link = ([name, text]) => h("a.button.chip.small", { href: href("timeline", { stream: name }), dir: "auto" }, text);
    refill(days, day, () => dayPicker(day));
    others.hidden = !links.length;
    refill(others, links, () => [h("small.muted", "On other days:"), links.map(link)]);
  }

  async function entries(cursor) {
    const { since, until } = span();
    const first = Math.max(since, from ?? since);
    const kind = ["episode", "scene", "activity", "gap", ...(params.crossings ? ["crossing"] : [])];
    const window = { stream, since: toTime(first), until: toTime(until) };
    const { items, next } = await get("api/timeline", { kind, ...window, cursor, limit: PAGE }, signal);
    // The daemon moves a time after the last that it holds back to that one.
    return { items: items.filter((item) => toSeconds(item.time) + item.duration >= first), next };
  }
  const nothing = () =>
    empty("timeline", "Nothing is remembered of this time", "Episodes appear a little after they happen.");
  const reload = followPages(list, entries, (items) => (items.length ? episodes(items) : nothing()), signal);
  function onpick(time) {
    from = time;
    reload();
  }
  follow(
    chart,
    () => readHistogram(span(), signal),
    (read) => histogram(read, from, onpick),
    signal,
  );
  const drawn = own().some((one) => Object.keys({ ...one.lines, ...one.zones }).length);
  if (drawn) follow(counts, () => readCrossings(span(), signal), crossingCounts, signal);
  const each = check("List each one", {
    checked: !!params.crossings,
    "data-keep": "crossings",
    onchange: ({ target }) => choose({ crossings: target.checked ? "1" : "" }),
  });
  function saveFrom() {
    const { start, end } = streamNamed(stream);
    const first = from ?? (recording ? 0 : Math.min(span().until, toSeconds(end)) - SAVED_SECONDS);
    const time = Math.max(first, toSeconds(start));
    saveClip({ stream, time: toTime(time), duration: Math.min(SAVED_SECONDS, toSeconds(end) - time) });
  }
  const save = stream && own().length > 0 && button("Save a clip", saveFrom, { icon: "download", kind: "quiet bare" });
  others.hidden = true;
  if (!recording) {
    on("streams", drawDays, signal);
    drawDays();
  }
  return [
    h("section.card", h("div.actions", h("h2.grow", "Overview"), days, save), chart),
    others,
    drawn && h("section.card.stack", h("div.actions", h("h2.grow", "Crossings"), each), counts),
    list,
  ];
}

const shifted = (day, days) => new Date(day.getFullYear(), day.getMonth(), day.getDate() + days);

function dayPicker(day) {
  const step = (label, name, days) =>
    button(label, () => choose({ day: dayOf(shifted(day, days)) }), {
      icon: name,
      kind: "quiet bare",
      "data-keep": name,
    });
  // A date that is being typed changes with each digit, so that one counts only at Enter or on leaving.
  let typing = false;
  const take = ({ target }) => target.value >= "1970" && target.value !== dayOf(day) && choose({ day: target.value });
  const events = {
    onpointerdown: () => (typing = false),
    onkeydown: (event) => (event.key === "Enter" ? take(event) : (typing = true)),
    onchange: (event) => typing || take(event),
    onblur: (event) => typing && take(event),
  };
  return h(
    "div.days",
    step("Day before", "left", -1),
    h("input", { type: "date", "aria-label": "Day", value: dayOf(day), ...events, "data-keep": "day" }),
    step("Day after", "right", 1),
  );
}

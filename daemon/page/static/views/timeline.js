// A day of the live streams, or the whole of a recording. Or what a search finds.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { evidenceList } from "../core/evidence.js";
import { dayOf, toSeconds, toTime } from "../core/format.js";
import { icon } from "../core/icons.js";
import { choose } from "../core/route.js";
import { state, streamNamed } from "../core/state.js";
import { button, check, empty, form, heading, loaded, paged, streamSelect } from "../core/widgets.js";
import { crossingCounts } from "./crossings.js";
import { episodes } from "./episodes.js";
import { histogram } from "./histogram.js";

const PAGE = 200;
const SEARCH_PAGE = 24;

export function timelineView(params, signal) {
  const held = state.streams.filter((stream) => stream.start);
  const stream = streamNamed(params.stream) ?? (state.streams.length === 1 ? held[0] : null);
  const picker =
    state.streams.length > 1 && streamSelect(stream?.name, (name) => choose({ stream: name, day: "" }), "All streams");
  const body = params.q ? results(params, stream, signal) : stretch(params, stream, held, signal);
  return h("div.stack", heading("Timeline", picker), searchBar(params), body);
}

function searchBar({ q, exact }) {
  const submit = (values) => choose({ q: values.q.trim(), exact: values.q.trim() && values.exact });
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
    get("api/search", { q, exact: !!exact, stream: stream?.name, cursor, limit: SEARCH_PAGE }, signal);
  const nothing = () =>
    empty("search", "Nothing was found", exact ? "Try it without “Exact words”." : "Try other words.");
  loaded(list, () => paged(found, (items) => (items.length ? evidenceList(items) : nothing())));
  const back = button("Back to the timeline", () => choose({ q: "", exact: "" }), {
    icon: "left",
    kind: "quiet small",
  });
  return [
    h("div.actions", back, h("span.muted", exact ? "Each time that it was said or shown" : "Closest first")),
    list,
  ];
}

function stretch(params, stream, held, signal) {
  const recording = stream?.start && !stream.live && !stream.dated;
  const last = new Date(Math.max(...(stream?.end ? [stream] : held).map((one) => new Date(one.end))));
  const asked = new Date(`${params.day}T00:00`);
  const day = Number.isNaN(+asked) ? new Date(`${dayOf(last)}T00:00`) : asked;
  const [since, until] = (recording ? [stream.start, stream.end] : [day, shifted(day, 1)]).map(toSeconds);
  const [chart, list] = [h("div.chart"), h("div")];
  const drawn = (stream ? [stream] : held).some((one) => Object.keys({ ...one.lines, ...one.zones }).length);
  const kind = ["episode", "scene", "activity", "gap", ...(params.crossings ? ["crossing"] : [])];
  let from = since;

  const entries = (cursor) => {
    const window = { stream: stream?.name, since: toTime(from), until: toTime(until) };
    return get("api/timeline", { kind, ...window, cursor, limit: PAGE }, signal);
  };
  const nothing = () =>
    empty("timeline", "Nothing is remembered of this time", "Episodes appear a little after they happen.");
  // The daemon moves a time after the last that it holds back to that one.
  const within = (items) => items.filter((item) => toSeconds(item.time) + item.duration >= from);
  const reload = loaded(list, () =>
    paged(entries, (items) => (within(items).length ? episodes(within(items)) : nothing())),
  );
  function onpick(time) {
    from = time ?? since;
    reload();
  }
  const redraw = loaded(chart, () => histogram({ stream, since, until, recording, onpick }, signal));
  const counts = h("div");
  const recount = drawn ? loaded(counts, () => crossingCounts({ stream, since, until }, signal)) : () => {};
  const each = check("List each one", {
    checked: !!params.crossings,
    "data-keep": "crossings",
    onchange: ({ target }) => choose({ crossings: target.checked ? "1" : "" }),
  });
  const renew = button("Refresh", () => Promise.all([onpick(null), redraw(), recount()]), {
    icon: "again",
    kind: "quiet bare",
  });
  return [
    h("section.card", h("div.actions", h("h2.grow", "Overview"), !recording && dayPicker(day), renew), chart),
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

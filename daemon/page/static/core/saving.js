// The dialogs that save footage: a time range, or the hits of a search.

import { get, url } from "./api.js";
import { dialog, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { clock, counted, dayOf, length, offset, toSeconds, toTime } from "./format.js";
import { state, streamNamed, titleOf } from "./state.js";
import { button, field, form, notice, waiting } from "./widgets.js";

const LEAD_SECONDS = 5;
const AT_LEAST_SECONDS = 8;
const GAPS_SHOWN = 3;
const TYPING_SECONDS = 0.3;
const REASONS = {
  offline: "nothing was recorded",
  paused: "the stream was paused",
  forgotten: "it was forgotten",
  not_held: "the footage is not held",
};

/** The dialog for a range, which begins as that moment. */
export function saveClip({ stream, time, duration = 0 }) {
  const own = streamNamed(stream);
  const zero = own?.start && !own.live && !own.dated ? toSeconds(own.start) : null;
  const start = toSeconds(time);
  const left = own?.end && !own.live ? toSeconds(own.end) - start : Infinity;
  const end = start + Math.max(1, Math.min(left, Math.max(duration, AT_LEAST_SECONDS)));
  const edge = (name, seconds, round) =>
    zero == null ? clockInput(name, round(seconds)) : offsetInput(name, round(+(seconds - zero).toFixed(2)));
  const [since, until] = [edge("since", start, Math.floor), edge("until", end, Math.ceil)];
  function wanted() {
    if (since.read() >= until.read()) throw new Error("The end must be later than the start.");
    const told = (input) => (zero == null ? toTime(input.read()) : input.read());
    return { stream, since: told(since), until: told(until) };
  }
  return saving(`Save a clip of ${titleOf(stream)}`, [field("From", since), field("To", until)], wanted);
}

/** The dialog for a search. One that is not exact ranks everything, so only so many of the closest are saved. */
export function saveHits({ q, exact, stream, closest }) {
  const count = h("input", { type: "number", min: 1, max: 200, required: true, value: Math.min(closest, 200) });
  const wanted = () => ({ q, stream, ...(exact ? { exact: true } : { hits: count.value }) });
  return saving("Save the clips of this search", !exact && field("Closest results", count), wanted);
}

function saving(title, fields, chosen) {
  const lead = h("input", { type: "number", min: 0, max: 3600, required: true, value: LEAD_SECONDS });
  const summary = h("div.stack.saved", { role: "status" });
  const save = button("Save", null, { icon: "download", kind: "primary" });
  const wanted = () => ({ ...chosen(), lead: lead.value });
  let [latest, timer] = [0];

  async function preview() {
    const turn = ++latest;
    try {
      if (!element.checkValidity()) throw new Error("Fill in each field.");
      const found = await get("api/archive/preview", wanted());
      if (turn === latest) fill(summary, tell(found));
      return found;
    } catch (error) {
      if (turn === latest) fill(summary, notice("bad", error.message));
    }
  }

  // A link lets the browser write it straight to the disk, but can show no refusal. So that is asked for first.
  async function submit() {
    const found = await preview();
    if (!found) return;
    h("a", { href: url("api/archive", wanted()), download: `${found.name}.zip` }).click();
    box.close();
    toast(`Saving ${found.name}.zip`, { mark: "download" });
  }

  const element = form(
    ".stack",
    submit,
    h("div.inline.range", fields, field("Lead-in (seconds)", lead)),
    summary,
    h("small.muted", "A ZIP file of MP4 clips, with a manifest of their times, gaps and SHA-256 checksums."),
    h("div.actions.end", save),
  );
  element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_SECONDS * 1000);
  });
  const box = dialog(title, element);
  fill(summary, waiting());
  preview();
  return box;
}

function tell({ seconds, hits, gaps }) {
  const missing = gaps.slice(0, GAPS_SHOWN).map((gap) => {
    const where = state.streams.length > 1 && hits ? ` on ${titleOf(gap.stream)}` : "";
    const when = gap.start ? clock(gap.start) : offset(gap.offset);
    return notice("warn", `${length(gap.duration)} from ${when}${where} is missing: ${REASONS[gap.reason]}.`);
  });
  const more = gaps.length - GAPS_SHOWN;
  return [
    h("p", `${length(seconds)} of footage${hits ? `, for ${counted(hits, "result")}` : ""}.`),
    missing,
    more > 0 && h("p.muted", `The manifest lists ${counted(more, "more gap")}.`),
  ];
}

function clockInput(name, seconds) {
  const date = new Date(seconds * 1000);
  const value = `${dayOf(date)}T${date.toTimeString().slice(0, 8)}`;
  const input = h("input", { name, type: "datetime-local", step: 1, required: true, value });
  const shown = input.value;
  // When the clocks go back, what is shown stands for two moments.
  input.read = () => (input.value === shown ? seconds : toSeconds(input.value));
  return input;
}

function offsetInput(name, seconds) {
  const rule = { pattern: "\\d+(:\\d\\d?){0,2}", title: "Such as 90 or 1:30" };
  const input = h("input", { name, required: true, value: offset(seconds), ...rule });
  input.read = () => input.value.split(":").reduce((sum, part) => sum * 60 + +part, 0);
  return input;
}

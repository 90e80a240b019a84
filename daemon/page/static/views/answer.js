// An answer, with its evidence and how it was found.

import { h } from "../core/dom.js";
import { evidenceList, thumbnail } from "../core/evidence.js";
import { counted, joined, length, moment, offset, sentence, toSeconds } from "../core/format.js";
import { titleOf } from "../core/state.js";
import { button, notice, waiting } from "../core/widgets.js";
import { gapReason, methodName, plainCause } from "../core/words.js";

const SHOWN_EVIDENCE = 6;
const SHOWN_GAPS = 3;
// Of one step. Each costs the daemon a decoding while it is still answering.
const SHOWN_PENDING_FRAMES = 6;

export function reply({ answer, steps, stop }, again) {
  if (!answer) {
    return [
      h("div.actions", waiting("Looking…"), button("Stop", stop, { kind: "quiet small" })),
      steps.length > 0 && h("ol.steps", steps.map(drawnOnce)),
    ];
  }
  if (answer.status === "error") {
    return [
      notice("bad", plainCause(answer.error ?? answer.answer)),
      h(
        "div.actions",
        button("Ask again", () => void again(), { icon: "again", kind: "small" }),
      ),
    ];
  }
  const { evidence, rows, gaps, degraded } = answer;
  const rest = evidence.slice(SHOWN_EVIDENCE);
  return [
    h("p.answer", { dir: "auto" }, answer.status === "unknown" && h("span.badge", "Not known"), inLines(answer.answer)),
    gaps.length > 0 && missed(gaps),
    degraded && notice("warn", `A built-in model stood in for the connected one. ${[...new Set(degraded.map(plainCause))].join(" ")}`),
    evidence.length > 0 && evidenceList(evidence.slice(0, SHOWN_EVIDENCE)),
    rest.length > 0 && h("details", h("summary", counted(rest.length, "more moment")), evidenceList(rest)),
    rows?.length > 1 &&
      h(
        "details",
        h(
          "summary",
          `As a table (${joined(counted(rows.length, "row"), answer.total > rows.length && `${answer.total} in all`)})`,
        ),
        table(rows),
      ),
    how(answer),
  ];
}

/** A recap is a log, and each entry begins with its time. */
function inLines(text) {
  const lines = text.split(/(?<=\. )(?=(?:\w+, at )?\d{1,2}:\d\d(?:,| on ))/);
  return lines.length > 2 ? lines.map((line) => h("span.entry", line)) : text;
}

function missed(gaps) {
  // One outage is a gap of each sense, and is told once.
  const key = ({ stream, reason, start, end }) => [stream, reason, ...[start, end].map(toSeconds).map(Math.round)].join();
  const outages = [...Map.groupBy(gaps, key).values()];
  const told = outages.slice(0, SHOWN_GAPS).map(([{ stream, sense, start, end, reason }, other]) => {
    const when = `for ${length(toSeconds(end) - toSeconds(start))} from ${moment(stream, start)}`;
    const missing = other ? "seen or heard" : sense === "sight" ? "seen" : "heard";
    return `Nothing was ${missing} on ${titleOf(stream)} ${when}: ${gapReason(reason)}. `;
  });
  const more = outages.length - SHOWN_GAPS;
  return notice("warn", told, more > 0 && `And ${counted(more, "more gap")}.`);
}

function table(rows) {
  const keys = [...new Set(rows.flatMap(Object.keys))];
  const cell = (key, value, stream) => {
    if (value == null) return "";
    if (key === "stream" || key === "subject") return titleOf(value);
    if (typeof value === "number" && key === "offset") return offset(value);
    if (typeof value === "number" && key === "duration") return length(value);
    if (/^\d{4}-\d\d-\d\dT\S+$/.test(value)) return moment(stream, value);
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  };
  const head = h(
    "tr",
    keys.map((key) => h("th", sentence(key.replaceAll("_", " ")))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      keys.map((key) => h("td", cell(key, row[key], row.stream))),
    ),
  );
  return h("div.scrolls", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

/** A plan's fields may change, so all are told alike. */
function inWords(value) {
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  if (typeof value !== "object") return String(value);
  const told = ([key, part]) =>
    key.replaceAll("_", " ") +
    (part === true ? "" : part.constructor === Object ? ` (${inWords(part)})` : `: ${inWords(part)}`);
  return Object.entries(value ?? {})
    .filter(([, part]) => part != null)
    .map(told)
    .join("; ");
}

function step({ text, frames }) {
  const shots = frames.map((frame) => thumbnail(frame));
  return h("li", sentence(text), shots.length > 0 && h("div.shots", shots));
}

const drawn = new WeakMap();

/** A pending reply is drawn again at each step, which would else fetch its frames again. */
function drawnOnce(one) {
  if (!drawn.has(one)) drawn.set(one, step({ ...one, frames: one.frames.slice(0, SHOWN_PENDING_FRAMES) }));
  return drawn.get(one);
}

function how({ steps, plan, method, frames_used: frames, seconds }) {
  const cost = joined(
    methodName(method),
    frames > 0 && `${counted(frames, "frame")} looked at`,
    seconds < 0.1 ? "under 0.1 s" : length(seconds),
  );
  return h(
    "details.how",
    h("summary", "How I found this"),
    h(
      "ol.steps",
      plan && h("li", "Read the question as: ", h("span.muted", inWords({ ...plan, text: null, streams: plan.streams?.map(titleOf) }))),
      steps?.map(step),
    ),
    h("small.muted", cost),
  );
}

// Writes or changes a watch, and tries it on the past.

import { path, send } from "../core/api.js";
import { toast } from "../core/dialogs.js";
import { fill, h } from "../core/dom.js";
import { times, toTime } from "../core/format.js";
import { freeName, state, streamNamed, titleOf } from "../core/state.js";
import { button, check, field, form, select } from "../core/widgets.js";
import { alertRow } from "./alerts.js";

const KINDS = {
  when: { title: "Something happens", label: "Tell me when", example: "a person appears" },
  exact: { title: "Exact words come up", label: "Words", example: 'strike OR "walk out"' },
  ask: { title: "A question is due", label: "Question", example: "What happened last night?" },
};
const TRIED_HOURS = 24;
const SHOWN_ALERTS = 20;

/** With `watch` it changes that one. `taken` gives the names in use. */
export function watchForm({ watch, taken, saved }) {
  const [outcome, words] = [
    h("div.stack", { role: "status" }),
    h("input", { name: "words", required: true, maxlength: 1000, dir: "auto" }),
  ];
  const kind = select(
    { name: "kind", onchange: arrange },
    Object.entries(KINDS).map(([key, { title }]) => [key, title]),
  );
  const several = watch?.streams.length > 1 ? [watch.streams.join(",")] : [];
  const names = new Set([...state.streams.map(({ name }) => name), ...(watch?.streams ?? []), ...several]);
  const streams = select({ name: "streams", onchange: arrange, value: watch?.streams.join(",") ?? "" }, [
    ["", "All live streams"],
    ...[...names].map((name) => [name, name.split(",").map(titleOf).join(", ")]),
  ]);
  const schedule = h("input", {
    name: "schedule",
    value: watch?.schedule,
    required: true,
    placeholder: "mon-fri 7:30am",
  });
  const hours = h("input", { name: "hours", value: watch?.hours, placeholder: "Always, or 22:00-06:00" });
  const rest = h("input", {
    name: "rest",
    type: "number",
    min: 0,
    step: "any",
    value: watch?.cooldown_seconds / 60 || null,
    placeholder: "0",
  });
  const wording = field("", words);
  const updates = check("Send updates as a visit goes on", { name: "updates", checked: watch?.updates });
  const saving = button("Save watch", null, { kind: "primary" });
  const trying = button("Try on the past", null, { value: "try" });
  const recorded = h("small.muted", "This is a recording. A watch can be tried on it, and fires only on live streams.");
  const actions = h("div.actions");

  function arrange() {
    const scheduled = kind.value === "ask";
    fill(wording.querySelector("span"), KINDS[kind.value].label);
    words.placeholder = KINDS[kind.value].example;
    trying.hidden = updates.hidden = scheduled;
    recorded.hidden = scheduled || streamNamed(streams.value)?.live !== false;
    // Enter presses a form's first button, even a hidden one.
    fill(actions, recorded.hidden && saving, trying);
    trying.classList.toggle("primary", !recorded.hidden);
    for (const [input, used] of [
      [schedule, scheduled],
      [hours, !scheduled],
      [rest, !scheduled],
    ]) {
      input.disabled = input.closest(".field").hidden = !used;
    }
  }

  async function submit(values, pressed) {
    const fields = {
      [values.kind]: values.words,
      streams: values.streams ? values.streams.split(",") : [],
      schedule: values.schedule || null,
      hours: values.hours || null,
      cooldown_seconds: 60 * (values.rest || 0),
      updates: values.kind !== "ask" && !!values.updates,
    };
    fill(outcome);
    if (pressed === "try") return fill(outcome, await trial(fields, fields.streams));
    const name = watch?.name ?? (values.name.trim() || freeName(values.words.toLowerCase(), taken()));
    await (watch ? send("PATCH", path`api/watches/${name}`, fields) : send("POST", "api/watches", { name, ...fields }));
    toast(`Saved ${watch?.title ?? name}.`);
    element.reset();
    arrange();
    await saved();
  }

  const element = form(
    ".stack",
    submit,
    wording,
    h("div.pair", field("Kind", kind), field("On", streams)),
    field("Schedule", schedule),
    h(
      "details",
      { open: !!(watch?.hours || watch?.cooldown_seconds || watch?.updates) },
      h("summary", "More options"),
      h(
        "div.pair",
        field("Hours", hours),
        field("Minutes of rest after it fires", rest),
        !watch && field("Name", h("input", { name: "name", placeholder: "From the words", maxlength: 80, dir: "auto" })),
      ),
      updates,
    ),
    recorded,
    actions,
  );
  kind.value = Object.keys(KINDS).find((key) => watch?.[key]) ?? "when";
  words.value = watch?.[kind.value] ?? "";
  arrange();
  return [element, outcome];
}

/** A live stream is tried on its last day first, and a recording on the whole of it. */
export async function trial(fields, streams) {
  const box = h("div.stack.trial");
  async function run(hours) {
    const since = hours ? toTime(Date.now() / 1000 - hours * 3600) : null;
    const { understood, total, items } = await send("POST", "api/watches/test", { ...fields, since });
    const starts = items.filter((alert) => alert.phase === "start").reverse();
    const stretch = hours ? `in the last ${hours} hours` : "in all that is stored";
    return fill(
      box,
      h("p.muted", understood),
      h("strong", total ? `It would have fired ${times(total)} ${stretch}.` : `It would not have fired ${stretch}.`),
      starts.length > 0 &&
        h(
          "ol.alerts",
          starts.slice(0, SHOWN_ALERTS).map((alert) => alertRow(alert)),
        ),
      total > SHOWN_ALERTS && h("small.muted", `These are the last ${SHOWN_ALERTS}.`),
      hours > 0 &&
        h(
          "div.actions",
          button("Try on all that is stored", () => run(0), { kind: "small" }),
        ),
    );
  }
  const live = state.streams.some((stream) => stream.live && (!streams.length || streams.includes(stream.name)));
  return run(live ? TRIED_HOURS : 0);
}

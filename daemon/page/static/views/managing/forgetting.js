// Forgets a time, a stream or an entity. Only what was previewed can be confirmed.

import { send } from "../../core/api.js";
import { dialog, toast } from "../../core/dialogs.js";
import { fill, h } from "../../core/dom.js";
import { viewThumbnail } from "../../core/evidence.js";
import { between, counted, dayOf, length, offset, size, toSeconds, toTime } from "../../core/format.js";
import { refresh, state, streamNamed, titleOf } from "../../core/state.js";
import { button, field, notice, select, waiting } from "../../core/widgets.js";

const SHOWN_STRETCHES = 4;
const TYPING_MS = 300;
const FIRST_SECONDS = 600;
const RECORDS = {
  sighting: ["sighting"],
  activity: ["other movement"],
  utterance: ["spoken passage"],
  turn: ["voice print"],
  picture: ["picture"],
  screentext: ["text on screen", "texts on screen"],
  caption: ["description"],
  entity: ["person or thing", "people and things"],
  firing: ["alert"],
  zoneexample: ["taught example"],
};

export function forgetEntity({ id, name }) {
  const text =
    "Each moment in which they are seen, speak or are named goes, with its video and whatever else that shows.";
  forgetDialog(`Forget ${name}`, h("p.muted", text), () => ({ entity: id }));
}

/** `stream` may be empty, for all. `from` is the time to begin with. */
export function forgetTime(stream, from) {
  const own = streamNamed(stream);
  const clock = own?.start && !own.live && !own.dated ? byOffset(own) : BY_CLOCK;
  const last = own?.end && !own.live ? toSeconds(own.end) : Date.now() / 1000;
  const first = from ? toSeconds(from) : Math.max(last - FIRST_SECONDS, own?.start ? toSeconds(own.start) : 0);
  const input = (time) => h("input", { ...clock.attributes, value: clock.write(time) });
  const [since, until] = [input(first), input(Math.min(first + FIRST_SECONDS, last) + 0.999)];
  const times = h("div.pair", field("From", since), field("Until", until));
  const choices = [["time", "A stretch of time"], ...(own ? [["all", "Everything"]] : [])];
  const scope = select({ oninput: () => (times.hidden = scope.value === "all") }, choices);

  function asked() {
    const streams = own && [own.name];
    if (scope.value === "all") return { streams };
    const span = [since, until].map(({ value }) => clock.read(value));
    if (span.some(Number.isNaN)) throw new Error(clock.help);
    if (span[0] >= span[1]) throw new Error("“From” must be earlier than “Until”.");
    return { streams, since: toTime(span[0]), until: toTime(span[1]) };
  }
  const title = own ? `Forget from ${own.title}` : "Forget from all streams";
  forgetDialog(title, h("div.stack", own && field("What", scope), times), asked);
}

const BY_CLOCK = {
  attributes: { type: "datetime-local", step: 1 },
  help: "Give both times, with their dates.",
  write(seconds) {
    const date = new Date(seconds * 1000);
    return `${dayOf(date)}T${date.toTimeString().slice(0, 8)}`;
  },
  read: toSeconds,
};

const byOffset = ({ start }) => ({
  attributes: { placeholder: "1:30" },
  help: "Write both times as on the slider, such as 1:30.",
  write: (seconds) => offset(seconds - toSeconds(start)),
  read: (text) =>
    /^\s*\d{1,5}(:[0-5]\d){0,2}\s*$/.test(text)
      ? toSeconds(start) + text.split(":").reduce((sum, part) => sum * 60 + +part, 0)
      : NaN,
});

function forgetDialog(title, choices, asked) {
  const preview = h("div.stack.forgotten", { "aria-live": "polite" });
  const confirm = button("Forget for good", forget, { kind: "danger" });
  const box = dialog(title, [
    choices,
    preview,
    h(
      "div.actions.end",
      button("Cancel", () => box.close()),
      confirm,
    ),
  ]);
  let [turn, previewed] = [0, null];

  async function look(delay) {
    const own = ++turn;
    confirm.disabled = true;
    fill(preview, waiting("Seeing what would go…"));
    await new Promise((wake) => setTimeout(wake, delay));
    try {
      const request = own === turn && asked();
      const report = request && (await send("POST", "api/forget", request));
      if (own !== turn) return;
      previewed = request;
      confirm.disabled = !report.stretches.length && !Object.keys(report.records).length;
      fill(preview, confirm.disabled ? h("p.muted", "Nothing is stored of that.") : described(report));
    } catch (error) {
      if (own === turn) fill(preview, h("p.fault", error.message));
    }
  }

  async function forget() {
    choices.inert = true;
    try {
      await send("POST", "api/forget", { ...previewed, confirm: true });
    } finally {
      choices.inert = false;
    }
    box.close();
    await refresh();
    toast("Forgotten.");
  }

  choices.addEventListener("input", () => look(TYPING_MS));
  look(0);
}

function described({ stretches, seconds, streams, records, clip_bytes: video, uploads, cut_uploads: cut, files }) {
  const counts = Object.entries(RECORDS).map(([kind, words]) => records[kind] && counted(records[kind], ...words));
  const more = stretches.length - SHOWN_STRETCHES;
  const lines = [
    ...streams.map((name) => `${titleOf(name)} goes altogether.`),
    ...uploads.map((name) => `The uploaded file of ${titleOf(name)} is deleted.`),
    ...cut.map((name) => `That part is cut out of the uploaded file of ${titleOf(name)}.`),
  ];
  return [
    h("h3", seconds ? `This would forget ${length(seconds)}` : "This would be forgotten"),
    h("ul.stretches", stretches.slice(0, SHOWN_STRETCHES).map(stretch)),
    more > 0 &&
      h(
        "small.muted",
        `And ${stretches.length >= 100 ? "at least " : ""}${counted(more, "more stretch", "more stretches")}.`,
      ),
    h(
      "ul.counts",
      [...counts, video && `${size(video)} of video`].map((text) => (text ? h("li.badge", text) : null)),
    ),
    lines.length > 0 && h("p", lines.join(" ")),
    files.length > 0 && notice("warn", `Your own file is not changed, and still holds this: ${files.join(", ")}`),
    h("p.muted", "This can't be undone."),
  ];
}

function stretch({ stream, start, end }) {
  const middle = toTime((toSeconds(start) + toSeconds(end)) / 2);
  // A stretch reaches a little past a recording's ends.
  const { live, end: last } = streamNamed(stream) ?? {};
  const until = !live && last && toSeconds(last) < toSeconds(end) ? last : end;
  return h(
    "li",
    viewThumbnail(stream, middle),
    h("div", state.streams.length > 1 && h("p", titleOf(stream)), h("small.muted", between(stream, start, until))),
  );
}

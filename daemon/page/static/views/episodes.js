// Episodes with their scenes, activity, crossings and gaps, in the order of time.

import { fill, h } from "../core/dom.js";
import { shot } from "../core/evidence.js";
import { counted, joined, length, moment, sentence, toSeconds } from "../core/format.js";
import { clipFrom } from "../core/player.js";
import { state, titleOf } from "../core/state.js";
import { button, notice } from "../core/widgets.js";
import { gapReason } from "../core/words.js";

const SHOWN_SCENES = 6;
// A small model's guess at a picture ends an episode's text. It serves a search, and is nothing to read as a record.
const GUESS = /(^| )Unconfirmed caption: .*/s;

export function episodes(items) {
  const entries = items
    .filter((item) => item.kind === "episode")
    .map((item) => ({ ...item, text: item.text.replace(GUESS, ""), scenes: [] }));
  const told = [...entries];
  const loose = new Map();
  for (const item of items) {
    if (item.kind === "gap") addGap(entries, item);
    if (item.kind === "activity" || item.kind === "crossing") entries.push(item);
    if (item.kind !== "scene") continue;
    const middle = toSeconds(item.time) + item.duration / 2;
    const holds = (one) =>
      one.stream === item.stream && toSeconds(one.time) <= middle && middle <= toSeconds(one.time) + one.duration;
    const episode = told.find(holds);
    // Scenes that follow one another outside any episode stand together.
    if (episode) loose.delete(item.stream);
    else if (!loose.has(item.stream))
      entries.push(loose.set(item.stream, { ...item, text: "", scenes: [] }).get(item.stream));
    const owner = episode ?? loose.get(item.stream);
    owner.scenes.push(item);
    if (!episode) owner.duration = toSeconds(item.time) + item.duration - toSeconds(owner.time);
  }
  told.filter((one) => one.arrival).forEach(beginAtArrival);
  entries.sort((a, b) => toSeconds(a.time) - toSeconds(b.time));
  return h(
    "ol.entries",
    entries.map((entry) =>
      h(
        `li.${entry.kind}`,
        h("span.time", moment(entry.stream, entry.time)),
        ({ gap, activity: happening, crossing: happening }[entry.kind] ?? card)(entry),
      ),
    ),
  );
}

/** A camera's episode may begin long before anyone comes, and its time would be taken for theirs. */
function beginAtArrival(episode) {
  const arrival = toSeconds(episode.arrival);
  const later = episode.scenes.filter((scene) => toSeconds(scene.time) + scene.duration > arrival);
  episode.scenes = later.map((scene) => ({ ...scene }));
  for (const item of [episode, ...episode.scenes].filter((one) => toSeconds(one.time) < arrival)) {
    item.duration -= arrival - toSeconds(item.time);
    item.time = episode.arrival;
    item.clip &&= clipFrom(item.stream, item.time).clip;
  }
}

/** One outage is a gap of each sense, and is told once. */
function addGap(entries, item) {
  const reason = item.text.split(": ").pop();
  const near = (one) =>
    Math.abs(toSeconds(one.time) - toSeconds(item.time)) < 2 && Math.abs(one.duration - item.duration) < 2;
  const twin = entries.findLast(
    (one) => one.reason === reason && one.stream === item.stream && !one.senses.includes(item.sense) && near(one),
  );
  if (twin) twin.senses.push(item.sense);
  else entries.push({ ...item, reason, senses: [item.sense] });
}

function gap({ stream, senses, reason, duration }) {
  const when = `${state.streams.length > 1 ? ` on ${titleOf(stream)}` : ""} for ${length(duration)}: ${gapReason(reason)}.`;
  if (senses[0] === "activity")
    return h("p.muted", `Unnamed motion, and things left or taken, could not be seen${when}`);
  const missing = senses
    .map((sense) => (sense === "sight" ? "seen" : "heard"))
    .sort()
    .reverse()
    .join(" or ");
  return notice("warn", `Nothing was ${missing}${when}`);
}

function happening(item) {
  const { kind, change, text, names, stream, duration } = item;
  const about = joined(
    state.streams.length > 1 && titleOf(stream),
    change === "moved" && length(duration),
    names?.length && `there: ${names.join(", ")}`,
  );
  return h(
    "article.card",
    // A name keeps its spelling.
    h("h3", { dir: "auto" }, kind === "activity" ? sentence(text) : text),
    about && h("small.muted", { dir: "auto" }, about),
    h("div.shots", shot(item)),
  );
}

function card(entry) {
  const { scenes, title, text, role, closed, stream, duration } = entry;
  const strip = h("div.shots");
  const shots = (scenes.length ? scenes : [entry]).map((scene) => shot(scene));
  const more = button(`${shots.length - SHOWN_SCENES} more`, () => fill(strip, shots).children[SHOWN_SCENES].focus(), {
    kind: "quiet",
  });
  fill(strip, shots.slice(0, SHOWN_SCENES), shots.length > SHOWN_SCENES && more);
  return h(
    "article.card",
    h(
      "div.actions",
      h("h3", { dir: "auto" }, title || "Scenes"),
      role && h("span.badge", sentence(role)),
      closed === false && h("span.badge.dot.live", "Going on"),
    ),
    h(
      "small.muted",
      joined(
        state.streams.length > 1 && titleOf(stream),
        length(duration),
        scenes.length > 1 && counted(scenes.length, "scene"),
      ),
    ),
    text && text !== title && h("p", { dir: "auto" }, text),
    strip,
  );
}

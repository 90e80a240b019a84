// What is said on a stream: the last hour of a live one, or what lies around an instant of a recording.

import { all } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { onChange } from "../core/follow.js";
import { moment, toSeconds, toTime } from "../core/format.js";
import { play } from "../core/player.js";
import { on, streamNamed } from "../core/state.js";
import { waiting } from "../core/widgets.js";

const REACH_SECONDS = 1800;
// The last words of a live stream may yet be revised, so they are read each time. The rest is read this often.
const REREAD_SECONDS = 60;
const MAX_LINES = 2000;

export function transcript(name, signal) {
  const list = h("div.lines", { role: "log", "aria-label": "Transcript" }, waiting());
  let lines = [];
  let read = null;
  let instant = null;
  let reading = Promise.resolve();

  async function load(whole) {
    const stream = streamNamed(name);
    if (!stream.live && !stream.start) return fill(list, h("p.muted.quiet-note", "It has not been listened to yet."));
    const end = toSeconds(stream.end ?? Date.now());
    const middle = stream.live ? end - REACH_SECONDS : (instant ?? toSeconds(stream.start));
    const isTail = !whole && read && stream.state === "live" && middle - read.middle < REREAD_SECONDS;
    const since = isTail ? read.end - REREAD_SECONDS : middle - REACH_SECONDS;
    const stretch = { since: toTime(since), until: stream.live ? null : toTime(middle + REACH_SECONDS) };
    const found = await all("api/timeline", { kind: "speech", stream: name, ...stretch }, signal);
    const earlier = isTail ? lines.filter(({ item }) => toSeconds(item.time) + item.duration < since) : [];
    const known = new Map(lines.map((one) => [one.key, one]));
    lines = [...new Set([...earlier, ...found.map((item) => known.get(keyOf(item)) ?? line(item))])].slice(-MAX_LINES);
    if (!isTail) read = { middle, end };
    draw(stream);
  }

  function draw(stream) {
    if (!lines.length) {
      const where = stream.live ? "in the last hour" : stream.unfinished ? "so far" : "here";
      return fill(list, h("p.muted.quiet-note", `No speech was heard ${where}.`));
    }
    const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
    // Lines that stay are not touched, so a screen reader tells only the new ones.
    const wanted = new Set(lines.map((one) => one.element));
    for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
    [...wanted].forEach(
      (element, index) => list.children[index] !== element && list.insertBefore(element, list.children[index] ?? null),
    );
    if (stream.live && atEnd) list.scrollTop = list.scrollHeight;
    mark();
  }

  function mark() {
    const current = instant && lines.findLast(({ item }) => toSeconds(item.time) <= instant + 0.5);
    if (!current || current.element.ariaCurrent) return;
    for (const { element } of lines) element.ariaCurrent = element === current.element ? "true" : null;
    list.scrollTop = current.element.offsetTop - list.clientHeight / 3;
  }

  function update(whole) {
    const failed = (error) => !read && fill(list, h("p.fault.quiet-note", error.message));
    return (reading = reading.then(() => load(whole)).catch(failed));
  }
  on("event", (event) => event.kind === "speech" && event.stream === name && update(), signal);
  onChange(update, signal);
  update();
  return {
    element: h("section.card.flush.transcript", h("div.card-head", h("h2", "Transcript")), list),
    follow(time) {
      instant = toSeconds(time);
      mark();
      if (read && Math.abs(instant - read.middle) > REACH_SECONDS / 2) {
        read.middle = instant;
        update();
      }
    },
  };
}

const keyOf = (item) => `${item.id} ${item.time} ${item.speaker} ${item.text}`;

function line(item) {
  const element = h(
    "button.line",
    { onclick: () => play(item) },
    h("span.time", moment(item.stream, item.time)),
    h("span", { dir: "auto" }, item.speaker ? h("b", `${item.speaker}: `) : null, item.text),
  );
  return { item, element, key: keyOf(item) };
}

// What all views know: who is there, the streams and the uploads. And the news that passes between them.

import { all, get, poll, writes } from "./api.js";

const POLL_SECONDS = 1.5;
const news = new EventTarget();

export const state = { role: null, login: false, streams: [], uploads: [], memory: null, forgotten: null };

export const tell = (type, detail) => news.dispatchEvent(new CustomEvent(type, { detail }));
export const on = (type, listener, signal) =>
  news.addEventListener(type, (event) => listener(event.detail), { signal });

export const streamNamed = (name) => state.streams.find((stream) => stream.name === name);
export const uploadNamed = (name) => state.uploads.find((upload) => upload.name === name);
/** What a stream is called on the screen. */
export const titleOf = (name) => streamNamed(name)?.title ?? name;

/** What the words for a stream and a time depend on, besides the memory. "Today" has no date. */
export const wording = () =>
  JSON.stringify([new Date().toDateString(), state.streams.map(({ title, live, dated }) => [title, live, dated])]);

let worded;
let asked = 0;
let applied = 0;

export async function refresh() {
  const turn = ++asked;
  // In this order, so that no change is missed, and an upload that is done has its stream.
  const { memory, forgotten } = await get("api/changes");
  const uploads = await all("api/uploads");
  const streams = await all("api/streams");
  if (turn < applied) return;
  applied = turn;
  const before = { ...state, worded };
  Object.assign(state, { streams, uploads, memory, forgotten });
  tell("streams");
  worded = wording();
  if (before.forgotten !== null && forgotten !== before.forgotten) tell("forgotten");
  else if (memory !== before.memory || worded !== before.worded) tell("changed", false);
}

export async function keepCurrent() {
  await refresh();
  const check = () =>
    refresh().then(
      () => true,
      () => false,
    );
  let reached = true;
  async function round() {
    const was = reached;
    tell("reachable", (reached = await check()));
    // What could not be read meanwhile is read now.
    if (reached && !was) tell("changed", false);
  }
  poll(round, POLL_SECONDS);
  writes.addEventListener("change", () => {
    tell("changed", true);
    check();
  });
}

/** A name that the daemon takes, made from any words, and not among those taken. */
export function freeName(words, taken = state.streams.flatMap((one) => [one.name, one.title])) {
  const plain = words
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^A-Za-z0-9_]+/g, "-");
  const base = plain.slice(0, 48).replace(/^[-_]+|-+$/g, "") || "unnamed";
  const key = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ");
  const used = new Set(taken.map(key));
  let name = base;
  for (let number = 2; used.has(key(name)); number++) name = `${base}-${number}`;
  return name;
}

// What all views know: who is there, the streams and the uploads. And the news that passes between them.

import { all, poll } from "./api.js";

const POLL_SECONDS = 1.5;
const news = new EventTarget();

export const state = { role: null, login: false, streams: [], uploads: [] };

export const tell = (type, detail) => news.dispatchEvent(new CustomEvent(type, { detail }));
export const on = (type, listener, signal) =>
  news.addEventListener(type, (event) => listener(event.detail), { signal });

export const streamNamed = (name) => state.streams.find((stream) => stream.name === name);
export const uploadNamed = (name) => state.uploads.find((upload) => upload.name === name);
/** What a stream is called on the screen. */
export const titleOf = (name) => (streamNamed(name) ?? uploadNamed(name))?.title ?? name;

let asked = 0;
let applied = 0;

export async function refresh() {
  const turn = ++asked;
  // In this order, so that an upload that is done has its stream.
  const uploads = await all("api/uploads");
  const streams = await all("api/streams");
  if (turn < applied) return;
  applied = turn;
  Object.assign(state, { streams, uploads });
  tell("streams");
}

export async function keepCurrent() {
  await refresh();
  const check = () =>
    refresh().then(
      () => true,
      () => false,
    );
  poll(async () => tell("reachable", await check()), POLL_SECONDS);
}

/** A name that the daemon takes, made from any words, and not among those taken. */
export function freeName(words, taken = [...state.streams, ...state.uploads].map((one) => one.name)) {
  const plain = words
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^A-Za-z0-9_]+/g, "-");
  const base = plain.slice(0, 48).replace(/^[-_]+|-+$/g, "") || "unnamed";
  const used = new Set(taken.map((name) => name.toLowerCase()));
  let name = base;
  for (let number = 2; used.has(name.toLowerCase()); number++) name = `${base}-${number}`;
  return name;
}

// Sends recordings, one after another. It goes on while other views are shown.

import { Refusal, get, leave, path, url } from "../core/api.js";
import { size } from "../core/format.js";
import { freeName, refresh, state, tell } from "../core/state.js";

/** Those that wait or are being sent, by name: {sent, total, cancel}. */
export const sending = new Map();
/** Those that did not get through, by name: {error, again, cancel}. */
export const unsent = new Map();

// A browser has only six connections to a host, and the page needs some too.
let queue = Promise.resolve();

addEventListener("beforeunload", (event) => sending.size && event.preventDefault());
addEventListener("leave", () => sending.forEach((one) => one.cancel()));

export function upload(file) {
  const taken = [...state.streams, ...state.uploads].map(({ name }) => name);
  const name = freeName(file.name.replace(/\.[^.]*$/, ""), [...taken, ...sending.keys(), ...unsent.keys()]);
  const stopping = new AbortController();
  const progress = { sent: 0, total: file.size, cancel };

  function cancel() {
    stopping.abort();
    for (const list of [sending, unsent]) list.delete(name);
    tell("tray");
  }

  async function run() {
    if (stopping.signal.aborted) return;
    const error = await put(file, name, progress, stopping.signal).catch((fault) => fault.message);
    await refresh().catch(() => {});
    if (stopping.signal.aborted) return;
    sending.delete(name);
    if (error) unsent.set(name, { error, cancel, again: () => (cancel(), upload(file)) });
    tell("tray");
  }

  sending.set(name, progress);
  tell("tray");
  queue = queue.then(run);
}

async function put(file, name, progress, signal) {
  const { room } = await get("api/uploads", { limit: 1 }, signal);
  if (file.size > room) throw new Error(`It has ${size(file.size)}, and there is room for ${size(room)}.`);
  // fetch tells nothing of how much it has sent.
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded }) => {
    progress.sent = loaded;
    tell("tray");
  };
  signal.addEventListener("abort", () => request.abort());
  request.open("PUT", url(path`api/uploads/${name}`));
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.send(file);
  await new Promise((ended) => (request.onloadend = ended));
  if (request.status === 401) leave();
  if (!request.status) throw new Error("The connection was lost while it was being sent.");
  if (request.status >= 300) throw new Refusal(request.status, request.responseText);
}

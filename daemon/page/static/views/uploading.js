// Sends recordings, one after another. It goes on while other views are shown.

import { Refusal, get, leave, path, url } from "../core/api.js";
import { size } from "../core/format.js";
import { freeName, refresh, state, tell, titleOf } from "../core/state.js";

/** Those that wait or are being sent, by name: {title, sent, total, cancel}. */
export const sending = new Map();
/** Those that did not get through, by name: {title, error, again, cancel}. */
export const unsent = new Map();

// A browser has only six connections to a host, and the page needs some too.
let queue = Promise.resolve();

addEventListener("beforeunload", (event) => sending.size && event.preventDefault());
addEventListener("leave", () => sending.forEach((one) => one.cancel()));

/** With `hold`, it is not watched until the user has drawn masks. */
export function upload(file, hold) {
  const taken = [...state.streams, ...state.uploads].flatMap(({ name }) => [name, titleOf(name)]);
  const title = [...file.name.replace(/(?<=.)\.[^.]*$/, "").replace(/[\\/\p{Cc}]/gu, " ").trim()].slice(0, 80).join("");
  const name = freeName(title, [...taken, ...sending.keys(), ...unsent.keys()]);
  const stopping = new AbortController();
  const progress = { title, sent: 0, total: file.size, cancel };

  function cancel() {
    stopping.abort();
    for (const list of [sending, unsent]) list.delete(name);
    tell("tray");
  }

  async function run() {
    if (stopping.signal.aborted) return;
    const error = await put(file, url(path`api/uploads/${name}`, { title, hold: hold || null }), progress, stopping.signal).catch((fault) => fault.message);
    await refresh().catch(() => {});
    if (stopping.signal.aborted) return;
    sending.delete(name);
    if (error) unsent.set(name, { title, error, cancel, again: () => (cancel(), upload(file, hold)) });
    tell("tray");
  }

  sending.set(name, progress);
  tell("tray");
  queue = queue.then(run);
}

async function put(file, address, progress, signal) {
  const { room } = await get("api/uploads", { limit: 1 }, signal);
  if (file.size > room) throw new Error(`It has ${size(file.size)}, and there is room for ${size(room)}.`);
  // fetch tells nothing of how much it has sent.
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded }) => {
    progress.sent = loaded;
    tell("tray");
  };
  signal.addEventListener("abort", () => request.abort());
  request.open("PUT", address);
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.send(file);
  await new Promise((ended) => (request.onloadend = ended));
  if (request.status === 401) leave();
  if (!request.status) throw new Error("The connection was lost while it was being sent.");
  if (request.status >= 300) throw new Refusal(request.status, request.responseText);
}

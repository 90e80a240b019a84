// Sends recordings. It goes on while other views are shown.

import { Refusal, get, path, url } from "../core/api.js";
import { toast } from "../core/dialogs.js";
import { size } from "../core/format.js";
import { freeName, refresh, state, tell } from "../core/state.js";

/** By name: {sent, total, cancel}. */
export const sending = new Map();

addEventListener("beforeunload", (event) => sending.size && event.preventDefault());

/** Returns once the sending has begun. */
export async function upload(file) {
  const { room, items } = await get("api/uploads");
  if (file.size > room) throw new Error(`${file.name} has ${size(file.size)}, and there is room for ${size(room)}.`);
  const taken = [...state.streams, ...items].map(({ name }) => name);
  const name = freeName(file.name.replace(/\.[^.]*$/, ""), [...taken, ...sending.keys()]);
  // fetch tells nothing of how much it has sent.
  const request = new XMLHttpRequest();
  const progress = { sent: 0, total: file.size, cancel: () => request.abort() };
  const fail = (cause) => toast(cause, { title: file.name, bad: true });
  request.upload.onprogress = ({ loaded }) => {
    progress.sent = loaded;
    tell("tray");
  };
  request.onload = () => request.status >= 300 && fail(new Refusal(request.status, request.responseText).message);
  request.onerror = () => fail("The connection was lost while it was being sent.");
  request.onloadend = async () => {
    await refresh().catch(() => {});
    sending.delete(name);
    tell("tray");
  };
  request.open("PUT", url(path`api/uploads/${name}`));
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.send(file);
  sending.set(name, progress);
  tell("tray");
}

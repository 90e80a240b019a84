// Requests to the daemon. Every address is relative to the page, which a proxy may serve under a prefix.

import { plainCause } from "./words.js";

const MAX_PAGE = 1000;
const READING_POSTS = /\/api\/(ask|search|session|watches\/test)$/;

/** It has a "change" after each request of this tab that changed something. */
export const writes = new EventTarget();

/** Takes the API's own links too, which begin with a slash. Empty parameters are left out. */
export function url(path, params = {}) {
  const address = new URL(`./${path.replace(/^\/+/, "")}`, document.baseURI);
  for (const [key, values] of Object.entries(params)) {
    for (const value of [values].flat()) if (value != null && value !== "") address.searchParams.append(key, value);
  }
  return address;
}

/** path`api/streams/${name}` keeps each value within its part of the path. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export class Refusal extends Error {
  constructor(status, body) {
    super(causeIn(body) ?? `The server answered with status ${status}.`);
    this.status = status;
  }
}

function causeIn(body) {
  try {
    return plainCause(JSON.parse(body).error);
  } catch {
    // A proxy answered, with a page of its own.
    return null;
  }
}

let left = false;

/** The login has ended, here or in another tab. Nothing of it stays, and the page asks for a new one as it loads. */
export function leave() {
  if (left) return;
  left = true;
  dispatchEvent(new Event("leave"));
  sessionStorage.clear();
  location.reload();
}

export async function request(address, options) {
  let reply;
  try {
    reply = await fetch(address, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("framelore can't be reached.");
  }
  if (reply.ok) {
    if (options?.method && !READING_POSTS.test(address.pathname)) writes.dispatchEvent(new Event("change"));
    return reply;
  }
  if (reply.status === 401 && !address.pathname.endsWith("/session")) leave();
  throw new Refusal(reply.status, await reply.text());
}

export const get = async (path, params, signal) => (await request(url(path, params), { signal })).json();

/** The items of all pages of a list. */
export async function all(path, params, signal) {
  const items = [];
  for (let cursor = 0; cursor != null;) {
    const page = await get(path, { ...params, cursor, limit: MAX_PAGE }, signal);
    items.push(...page.items);
    cursor = page.next;
  }
  return items;
}

export async function send(method, path, body, signal) {
  const content = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const text = await (await request(url(path), { method, signal, ...content })).text();
  return text ? JSON.parse(text) : null;
}

export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));

/** Runs the action again and again, never two at once, and not while the tab is hidden. */
export async function poll(action, seconds, signal) {
  while (!signal?.aborted) {
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
      continue;
    }
    // The page has one notice for a daemon that is away, and the next round may work.
    await action().catch(() => {});
    await sleep(seconds);
  }
}

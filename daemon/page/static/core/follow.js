// The one way in which a part of a view keeps up with the memory.

import { Refusal, sleep } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { on, wording } from "./state.js";
import { button, failure, waiting } from "./widgets.js";

// A live stream changes the memory all the time. Reading it again takes at most about a tenth of that time.
const REST = { times: 10, least: 3, most: 30 };

/** Runs the action after the memory has changed: at once where this tab changed it, and else at a pace. */
export function onChange(action, signal) {
  let [due, running] = [false, false];
  async function run() {
    running = true;
    while (due && !signal.aborted) {
      due = false;
      const began = performance.now();
      await Promise.allSettled([action(false)]);
      await sleep(Math.min(REST.most, Math.max(REST.least, (REST.times * (performance.now() - began)) / 1000)));
    }
    running = false;
  }
  function changed(own) {
    if (own) return void Promise.allSettled([action(true)]);
    due = true;
    if (!running) run();
  }
  on("changed", changed, signal);
}

/** Fills the element with `render(await read())`, and again when that data differs. Returns a way to do so now. */
export function follow(element, read, render, signal) {
  let [latest, drawn, edited] = [0, false, false];

  async function load(asked = true) {
    const turn = ++latest;
    try {
      const data = await read();
      if (turn !== latest || signal.aborted) return;
      if (!asked && edited && element.contains(document.activeElement)) return;
      const open = [...element.querySelectorAll("details")].map((one) => one.open);
      refill(element, [data, wording()], () => render(data));
      element.querySelectorAll("details").forEach((one, index) => (one.open = open[index] ?? one.open));
      [drawn, edited] = [true, false];
    } catch (error) {
      // While the daemon is away, what was drawn is the best there is, and the page has a notice of that.
      if (turn !== latest || error.name === "AbortError" || (drawn && !asked && !(error instanceof Refusal))) return;
      refill(element, error.message, () => failure(error, load));
    }
  }

  // What is being typed or ticked is not drawn over.
  element.addEventListener("input", () => (edited = true));
  element.addEventListener("focusout", ({ relatedTarget }) => {
    if (edited && relatedTarget && !element.contains(relatedTarget) && !relatedTarget.closest("dialog")) load(false);
  });
  onChange(load, signal);
  fill(element, waiting());
  load();
  return () => load();
}

/** As `follow`, for a list that grows by pages. `render` gets all the items so far. */
export function followPages(element, readPage, render, signal) {
  let pages = 1;
  async function read() {
    const list = { items: [], next: 0 };
    for (let count = 0; count < pages && list.next != null; count++) {
      const page = await readPage(list.next);
      list.items.push(...page.items);
      list.next = page.next;
    }
    return list;
  }
  const more = () => button("Show more", () => (pages++, reload()), { kind: "more", "data-keep": "more" });
  const reload = follow(element, read, (list) => h("div.stack", render(list.items), list.next != null && more()), signal);
  return reload;
}

// Bars of how much went on. Choosing one starts the list below at its time.

import { get } from "../core/api.js";
import { fill, h, percent } from "../core/dom.js";
import { counted, joined, length, offset, toSeconds, toTime } from "../core/format.js";

const PARTS = 48;
const TICKS = 4;
const KEYS = { ArrowLeft: "previousSibling", ArrowRight: "nextSibling" };

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
const arrivalsIn = (part) => sum(Object.values(part.arrivals));

export async function readHistogram({ stream, since, until, recording }, signal) {
  const step = Math.max(until - since, 1) / PARTS;
  const asked = { stream, since: toTime(since), until: toTime(until), step };
  const parts = (await get("api/activity", asked, signal)).items.slice(0, PARTS);
  return { parts, step, since, until, recording };
}

/** `picked` is the time at which the list starts, if a bar was chosen. */
export function histogram({ parts, step, since, until, recording }, picked, onpick) {
  const most = Math.max(1, ...parts.map(arrivalsIn));
  const label = (time) =>
    recording ? offset(time - since) : new Date(time * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const whole = totals(parts);
  const readout = h("span.grow", whole);

  function bar(part, index) {
    const start = toSeconds(part.start);
    const labels = Object.entries(part.arrivals).map(([name, count]) => `${name} ×${count}`);
    const words = `${label(start)}: ${totals([part])}${labels.length ? ` (${labels.join(", ")})` : ""}`;
    const tell = (text) => () => fill(readout, text);
    function onclick() {
      const chosen = control.ariaPressed !== "true";
      for (const other of bars.children) other.ariaPressed = String(chosen && other === control);
      onpick(chosen ? start : null);
    }
    const control = h(
      `button.bar.${part.covered ? "covered" : ""}`,
      {
        "aria-label": words,
        "aria-pressed": String(picked !== null && start <= picked && picked < start + step - 0.001),
        "data-keep": `bar-${index}`,
        tabindex: index ? -1 : 0,
        onclick,
      },
      h("i.missed", { style: { height: percent(part.missed / step) } }),
      h("i.arrivals", { style: { height: percent(arrivalsIn(part) / most) } }),
      h("i.speech", { style: { opacity: part.speech && 0.3 + (0.7 * part.speech) / step } }),
    );
    for (const type of ["pointerenter", "focus"]) control.addEventListener(type, tell(words));
    for (const type of ["pointerleave", "blur"]) control.addEventListener(type, tell(whole));
    return control;
  }

  const onkeydown = (event) => event.target[KEYS[event.key]]?.focus();
  const bars = h(
    "div.bars",
    { role: "toolbar", "aria-label": "Overview", onkeydown, style: { "--parts": PARTS } },
    parts.map(bar),
  );
  const ticks = Array.from({ length: TICKS + 1 }, (_, tick) => {
    const time = since + ((until - since) * tick) / TICKS;
    return h("span", recording ? label(time) : new Date(time * 1000).toLocaleTimeString([], { hour: "numeric" }));
  });
  const key = (kind, text) => h("span.key", h(`i.${kind}`), text);
  const legend = [
    key("arrivals", "Arrivals"),
    key("speech", "Speech"),
    key("missed", "Gap"),
    key("covered", "Watched"),
  ];
  return [bars, h("div.ticks", ticks), h("div.legend", readout, h("span.keys", legend))];
}

function totals(parts) {
  const [speech, missed, covered] = ["speech", "missed", "covered"].map((key) => sum(parts.map((part) => part[key])));
  if (!covered) return "Not watched";
  return joined(
    counted(sum(parts.map(arrivalsIn)), "arrival"),
    speech && `${length(speech)} of speech`,
    missed && `${length(missed)} missed`,
  );
}

// Controls that views share, and how each looks while it waits, has nothing, or fails.

import { toast } from "./dialogs.js";
import { fill, h, refill } from "./dom.js";
import { icon } from "./icons.js";
import { choose, href } from "./route.js";
import { on, state } from "./state.js";

async function working(control, action, onError) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") onError(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** Kinds: primary, danger, quiet, small, bare (only its icon shows) and admin (a reader doesn't get it). */
export function button(label, action, { icon: name, kind = "", ...attributes } = {}) {
  const bare = kind.includes("bare");
  const onclick = () => working(control, action, (error) => toast(error.message, { bad: true }));
  const named = bare ? { "aria-label": label, title: label } : {};
  const control = h(
    `button.button.${kind.replaceAll(" ", ".")}`,
    { type: action ? "button" : "submit", onclick: action && onclick, ...named, ...attributes },
    name && icon(name),
    !bare && label,
  );
  return control;
}

/** `submit` gets the fields' values, and the value of the button that was pressed. What it throws is shown. */
export function form(spec, submit, ...children) {
  const fault = h("p.fault", { role: "alert" });
  const element = h(`form${spec}`, { autocomplete: "off" }, children, fault);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(fault);
    const action = () => submit(Object.fromEntries(new FormData(element)), event.submitter?.value);
    working(event.submitter ?? element, action, (error) => fill(fault, error.message));
  });
  return element;
}

export const field = (label, control, hint) =>
  h("div.field", h("label", h("span", label), control), hint && h("small", hint));
export const check = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);
export const notice = (kind, ...text) => h(`p.notice.${kind}`, icon("warning"), h("span", text));
export const heading = (title, ...tools) => h("div.heading", h("h1", title), h("div.actions", tools));
export const waiting = (text = "Loading…") => h("p.waiting", { role: "status" }, text);

export function select(attributes, options) {
  return h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value }, label)),
  );
}

/** With `all`, that is the first choice, and its value is empty. */
export function streamSelect(value, onchoice, all) {
  // Nothing can be asked of an upload that has not been watched.
  const streams = state.streams.filter((one) => !all || one.live || one.start);
  const options = [...(all ? [["", all]] : []), ...streams.map(({ name, title }) => [name, title])];
  const onchange = (event) => onchoice?.(event.target.value);
  return select(
    { name: "stream", "aria-label": "Stream", "data-keep": "stream", value: value ?? "", onchange },
    options,
  );
}

/** Chooses the view's stream, or all. It keeps up with the streams, and shows once there are two. */
export function streamPicker(value, signal, alsoChanged = {}) {
  const box = h("span");
  function draw() {
    const picker = streamSelect(value, (stream) => choose({ stream, ...alsoChanged }), "All streams");
    box.hidden = state.streams.length < 2;
    refill(box, picker.textContent, () => picker);
  }
  on("streams", draw, signal);
  draw();
  return box;
}

export function tabs(view, params, labels) {
  const link = ([tab, label]) => {
    const chosen = (params.tab ?? "") === tab;
    return h(
      "a",
      { href: href(view, { ...params, tab }), "aria-current": chosen && "page", "data-keep": `tab-${tab}` },
      label,
    );
  };
  return h("nav.tabs", { "aria-label": "Parts" }, Object.entries(labels).map(link));
}

export function empty(name, title, text, action) {
  return h("div.empty", h("span.emblem", icon(name)), h("h2", title), text && h("p", text), action);
}

export function noStreams(name) {
  const start = h("a.button.primary.admin", { href: "#/streams" }, "Add a stream");
  return empty(name, "Nothing has been watched yet", "This fills in once there is a stream or a recording.", start);
}

export const failure = (error, retry) =>
  empty("warning", "That didn't work", error.message, button("Try again", retry));

/** Fills the element with what `render` gives. Returns a function that does so again, with no flicker. */
export function loaded(element, render) {
  let latest = 0;
  async function load() {
    const turn = ++latest;
    const content = await render().catch((error) => error.name !== "AbortError" && failure(error, load));
    if (turn === latest) fill(element, content);
  }
  fill(element, waiting());
  load();
  return load;
}

// What comes in front of a view: dialogs, and notes that go by themselves.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const SECONDS = { news: 8, receipt: 3 };
const MAX_TOASTS = 3;

export function dialog(title, body, kind = "") {
  const close = h("button.button.quiet.bare", { "aria-label": "Close", onclick: () => box.close() }, icon("close"));
  const box = h(
    `dialog.${kind}`,
    { "aria-label": title },
    h("header", h("h2", title), close),
    h("div.dialog-body", body),
  );
  box.addEventListener("close", () => box.remove());
  box.addEventListener("pointerdown", (event) => event.target === box && box.close());
  document.body.append(box);
  box.showModal();
  return box;
}

export function confirmed(title, text, verb) {
  const answer = (value) => () => box.close(value);
  const actions = h(
    "div.actions.end",
    h("button.button", { onclick: answer(""), autofocus: true }, "Cancel"),
    h("button.button.danger", { onclick: answer("yes") }, verb),
  );
  const box = dialog(title, [h("p", text), actions], "narrow");
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue === "yes")));
}

export function toast(text, { title, href, bad, mark: name = bad && "warning" } = {}) {
  const shelf = document.getElementById("toasts");
  const mark = name && icon(name);
  const note = h(
    `${href ? "a" : "p"}.toast.${bad ? "bad" : ""}`,
    { href },
    mark,
    h("span", title && h("strong", title), text),
  );
  // A watch that fires often, or a run of small changes, has one note and not a pile.
  note.dataset.about = title ?? (bad ? text : "");
  [...shelf.children].find((one) => one.dataset.about === note.dataset.about)?.remove();
  shelf.append(note);
  if (shelf.children.length > MAX_TOASTS) shelf.firstChild.remove();
  // Showing it anew puts it above a dialog that was opened since.
  shelf.togglePopover(false);
  shelf.togglePopover(true);
  setTimeout(() => note.remove(), SECONDS[mark ? "news" : "receipt"] * 1000);
}

// Changes what a stream is called, and where it comes from.

import { path, send } from "../../core/api.js";
import { dialog, toast } from "../../core/dialogs.js";
import { h } from "../../core/dom.js";
import { refresh, streamNamed } from "../../core/state.js";
import { button, field, form } from "../../core/widgets.js";
import { sharedAs } from "../sharing.js";

export const titleInput = (attributes) => h("input", { name: "title", maxlength: 80, dir: "auto", ...attributes });
export const urlInput = (attributes) =>
  h("input", { name: "url", inputmode: "url", spellcheck: "false", autocapitalize: "off", ...attributes });

export function editStream(name) {
  const { title, added, fixed } = streamNamed(name);
  const isNamed = fixed.includes("title");

  async function submit(values) {
    // Only what was edited is sent, so that a change from elsewhere stays.
    const change = {};
    if (!isNamed && values.title.trim() !== title) change.title = values.title.trim() || null;
    if (values.url?.trim()) change.url = values.url.trim();
    if (Object.keys(change).length) await send("PATCH", path`api/streams/${name}`, change);
    await refresh();
    box.close();
    toast(change.url ? "Saved. It connects to the new address." : "Saved.");
  }

  const naming = isNamed
    ? "Whoever set up framelore has fixed this name."
    : "Questions, alerts and Home Assistant use it.";
  const address = "The present one is not shown, since it may hold a password. What is remembered stays.";
  const box = dialog(
    `Edit ${title}`,
    form(
      ".stack",
      submit,
      field("Name", titleInput({ value: title, disabled: isNamed, autofocus: true }), naming),
      added && !sharedAs(name) && field("New URL", urlInput({ placeholder: "Leave empty to keep it" }), address),
      h(
        "div.actions.end",
        button("Cancel", () => box.close()),
        button("Save", null, { kind: "primary" }),
      ),
    ),
    "narrow",
  );
}

// The corrections that stand, each with a way to take it back.

import { get, path, send } from "../../core/api.js";
import { toast } from "../../core/dialogs.js";
import { h } from "../../core/dom.js";
import { place, thumbnail } from "../../core/evidence.js";
import { followPages } from "../../core/follow.js";
import { button, empty } from "../../core/widgets.js";

const PAGE = 50;

/** `undone` gets the correction that was taken back. */
export function correctionList(items, undone = () => {}) {
  function row(correction) {
    const { kind, id, text, frame } = correction;
    async function undo() {
      await send("DELETE", path`api/corrections/${kind}/${id}`);
      toast("Undone.");
      await undone(correction);
    }
    return h(
      "li",
      thumbnail(frame, "entities"),
      h("div.grow", h("p", text), h("small.muted", place(correction))),
      button("Undo", undo, { icon: "again", kind: "small admin", "aria-label": `Undo: ${text}` }),
    );
  }
  return h("ul.corrections", items.map(row));
}

export function corrections(signal) {
  const list = h("div");
  const none = () =>
    empty("edit", "Nothing has been corrected", "What you name, merge, split off or mark as wrong can be undone here.");
  const page = (cursor) => get("api/corrections", { cursor, limit: PAGE }, signal);
  followPages(list, page, (items) => (items.length ? h("div.card", correctionList(items)) : none()), signal);
  return list;
}

// The states of each zone, taught by the picture that is shown.

import { get, path, poll, request, send, url } from "../../core/api.js";
import { toast } from "../../core/dialogs.js";
import { h, refill } from "../../core/dom.js";
import { thumbnail } from "../../core/evidence.js";
import { moment } from "../../core/format.js";
import { streamNamed } from "../../core/state.js";
import { button, field, form, notice } from "../../core/widgets.js";

const POLL_SECONDS = 5;

export function teaching(stream, shownTime, signal) {
  const boxes = new Map();
  const orphans = h("div.stack");
  let taught = [];

  async function reload() {
    if (!streamNamed(stream)?.start) return;
    ({ items: taught } = await get("api/states", { stream }, signal));
    for (const zone of boxes.keys()) draw(zone);
    const gone = taught
      .map(({ zone }) => zone)
      .filter((zone) => !Object.hasOwn(streamNamed(stream)?.zones ?? {}, zone));
    refill(orphans, gone, () => gone.map(orphan));
  }

  /** Examples are pictures that never expire, so those of a zone that was deleted must be in sight. */
  function orphan(zone) {
    const remove = () => send("DELETE", path`api/states/${stream}/${zone}`).then(reload);
    return h(
      "div.actions",
      h("small.grow.muted", `What ${zone} was taught is kept, in case it is drawn again.`),
      button(`Delete what ${zone} was taught`, remove, { icon: "remove", kind: "quiet bare admin" }),
    );
  }

  function draw(zone) {
    const item = taught.find((one) => one.zone === zone);
    refill(
      boxes.get(zone),
      [item],
      () => item && [status(item), Object.entries(item.states).map((entry) => examples(zone, ...entry))],
    );
  }

  function status({ state, since, filling, problem }) {
    if (problem) return notice("warn", problem);
    return h(
      "p",
      h("span.badge.dot.live", state),
      h("small.muted", since && ` since ${moment(stream, since)}`, filling && " · the past is being filled in"),
    );
  }

  function examples(zone, state, shown) {
    async function withdraw(example) {
      await request(url(path`api/states/${stream}/${zone}`, { example }), { method: "DELETE" });
      await reload();
    }
    const one = ({ id, frame, time }) =>
      h(
        "li",
        thumbnail(frame),
        button(`Withdraw the example at ${moment(stream, time)}`, () => withdraw(id), {
          icon: "close",
          kind: "bare admin",
        }),
      );
    return h("div", h("small", state), h("ul.examples", shown.map(one)));
  }

  function of(zone) {
    const input = h("input", { name: "state", required: true, maxlength: 40, placeholder: "open, closed, full…" });
    async function teach({ state }) {
      if (!shownTime()) throw new Error("There is no picture to teach by.");
      await send("POST", "api/states", { stream, zone, state, at: [shownTime()] });
      toast(`Taught: ${zone} is ${state} here.`);
      input.value = "";
      await reload();
    }
    boxes.set(zone, h("div.stack"));
    draw(zone);
    return [
      boxes.get(zone),
      form(".inline.admin", teach, field(`In this picture, ${zone} is`, input), button("Teach")),
    ];
  }

  poll(reload, POLL_SECONDS, signal);
  return { of, reload, orphans, isTaught: (zone) => taught.some((one) => one.zone === zone) };
}

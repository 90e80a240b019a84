// The states of each zone, taught by the picture that is shown.

import { get, path, poll, request, send, url } from "../core/api.js";
import { toast } from "../core/dialogs.js";
import { h, refill } from "../core/dom.js";
import { thumbnail } from "../core/evidence.js";
import { moment } from "../core/format.js";
import { button, field, form, notice } from "../core/widgets.js";

const POLL_SECONDS = 5;

export function teaching(stream, shownTime, signal) {
  const boxes = new Map();
  let taught = [];

  async function reload() {
    ({ items: taught } = await get("api/states", { stream }, signal));
    for (const zone of boxes.keys()) draw(zone);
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
  return { of, reload };
}

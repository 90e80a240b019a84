// Says so wherever a recording is shown that was not watched to its end.

import { h, refill } from "../core/dom.js";
import { length, moment, sentence } from "../core/format.js";
import { on, state, titleOf, uploadNamed } from "../core/state.js";
import { notice } from "../core/widgets.js";

const SHOWN = 3;
// The tray tells of these, with their progress.
const UNDER_WAY = ["waiting", "replaying"];

function words({ name, end, unfinished: { seconds, fault } }) {
  const reach = seconds >= 1 ? `only up to ${moment(name, end)}, with ${length(seconds)} left` : "only in part";
  return `${titleOf(name)} has been watched ${reach}. ${fault ? sentence(fault) : ""}`;
}

/** Of that stream, or of all. */
export function unfinishedNotices(stream, signal) {
  const box = h("div.stack");
  function draw() {
    const own = state.streams.filter((one) => one.unfinished && (!stream || one.name === stream));
    const told = own.filter((one) => !UNDER_WAY.includes(uploadNamed(one.name)?.state)).map(words);
    if (told.length > SHOWN) told.splice(0, Infinity, `${told.length} recordings have been watched only in part.`);
    box.hidden = !told.length;
    refill(box, told, () => told.map((text) => notice("warn", text)));
  }
  on("streams", draw, signal);
  draw();
  return box;
}

// A moment of the memory as a picture or a quotation, which plays when it is chosen.

import { get, path, url } from "./api.js";
import { fill, h, whenVisible } from "./dom.js";
import { joined, length, moment, sentence } from "./format.js";
import { icon } from "./icons.js";
import { play } from "./player.js";
import { state, titleOf } from "./state.js";

const QUOTED = { speech: "Said", screen_text: "On screen" };

// Filling a thumbnail with a picture of another shape would cut away too much of it.
const FILLING_RATIOS = [1.3, 1.9];

function onload({ target }) {
  const ratio = target.naturalWidth / target.naturalHeight;
  target.classList.toggle("whole", ratio < FILLING_RATIOS[0] || ratio > FILLING_RATIOS[1]);
}

export function thumbnail(frame, fallback = "picture") {
  const box = h("span.thumb");
  const onerror = () => fill(box, icon(fallback));
  return fill(box, frame ? h("img", { src: url(frame), alt: "", loading: "lazy", onerror, onload }) : icon(fallback));
}

/** The stream's picture at that time, or its latest. Where the footage has gone, it is a key frame. */
export function viewThumbnail(stream, at) {
  const box = thumbnail(null);
  box.update = async () => {
    const { picture } = await get(path`api/streams/${stream}/view`, { at }).catch(() => ({}));
    if (picture) fill(box, h("img", { src: picture, alt: "", onload }));
  };
  whenVisible(box, box.update);
  return box;
}

/** Where and when. With one stream, its name goes without saying. */
export const place = ({ stream, time }) => joined(state.streams.length > 1 && titleOf(stream), moment(stream, time));

/** A picture alone, with its time on it. */
export function shot(item, options) {
  const picture = item.frame || item.clip ? thumbnail(item.frame, "sound") : viewThumbnail(item.stream, item.time);
  const label = `${item.clip ? "Play" : "Show"} ${place(item)}`;
  const stamp = h("span.stamp", item.clip && icon("play"), moment(item.stream, item.time));
  return h("button.shot", { type: "button", "aria-label": label, onclick: () => play(item, options) }, picture, stamp);
}

export function evidenceCard(item, options) {
  const quoted = QUOTED[item.kind];
  const about = h(
    "small",
    item.clip && icon("play"),
    joined(quoted, place(item), !quoted && item.duration >= 1 && length(item.duration).replaceAll(" ", "\u00a0")),
  );
  return h(
    `button.evidence.${quoted ? "quote" : "pictured"}`,
    { type: "button", onclick: () => play(item, options) },
    (item.frame || !quoted) && thumbnail(item.frame, "sound"),
    h("span.words", h(quoted ? "q" : "span.clamp", { dir: "auto" }, item.text || sentence(item.kind)), about),
  );
}

export const evidenceList = (items, options) =>
  h(
    "div.evidence-list",
    items.map((item) => evidenceCard(item, options)),
  );

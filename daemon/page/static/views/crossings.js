// How many crossed each line and zone.

import { all } from "../core/api.js";
import { h } from "../core/dom.js";
import { joined, length, toTime } from "../core/format.js";
import { state, titleOf } from "../core/state.js";

const OF_ZONES = { enter: "entered", leave: "left", appear: "first seen inside", vanish: "last seen inside" };

export const readCrossings = ({ stream, since, until }, signal) =>
  all("api/crossings", { stream, since: toTime(since), until: toTime(until) }, signal);

export function crossingCounts(counts) {
  const heads = ["Line or zone", "Direction", "Count", "Of which", "Doubts"].map((text) => h("th", text));
  const rows = counts.map((count) => h("tr", cells(count).map((text) => h("td", text))));
  return h("div.scrolls", { tabindex: 0 }, h("table.crossings", h("thead", h("tr", heads)), h("tbody", rows)));
}

const cells = ({ stream, line, zone, direction, to, count, labels, missed, moving, thinned, unseen }) => [
  joined(state.streams.length > 1 && titleOf(stream), line ?? zone),
  line ? direction : to ? `to ${to}` : OF_ZONES[direction],
  String(count ?? "Not watched"),
  joined(...Object.entries(labels).map(([label, own]) => `${label} ×${own}`)),
  joined(
    count !== null && missed >= 1 && `${length(missed)} not watched`,
    moving >= 1 && `the camera moved for ${length(moving)}`,
    thinned && "long paths may have lost some",
    unseen && `${unseen} more may have crossed untracked`,
  ),
];

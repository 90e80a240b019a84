// Who and what was seen: as a gallery, or as a graph.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { thumbnail } from "../core/evidence.js";
import { followPages } from "../core/follow.js";
import { joined, times } from "../core/format.js";
import { icon } from "../core/icons.js";
import { choose } from "../core/route.js";
import { streamNamed } from "../core/state.js";
import { check, empty, heading, streamPicker, tabs } from "../core/widgets.js";
import { openEntity } from "./entity.js";
import { graph } from "./graph.js";
import { corrections } from "./managing/corrections.js";

const PAGE = 300;
const TABS = { "": "Gallery", graph: "Graph", corrections: "Corrections" };

export function entitiesView(params, signal) {
  const stream = streamNamed(params.stream)?.name;
  const picker = streamPicker(stream, signal);
  if (params.tab === "corrections")
    return h("div.stack", heading("Entities"), tabs("entities", params, TABS), corrections(signal));
  const body = params.tab === "graph" ? graph(stream, signal) : gallery(stream, !!params.mentioned, signal);
  return h("div.stack", heading("Entities", picker), tabs("entities", params, TABS), body);
}

function gallery(stream, mentioned, signal) {
  const list = h("div");
  const filter = h("input", {
    type: "search",
    "aria-label": "Filter",
    placeholder: "Filter by name or kind",
    "data-slash": true,
    oninput: sift,
  });
  const unmatched = h("p.muted.quiet-note", { hidden: true }, "None of these has that name or kind.");

  function sift() {
    const cards = [...list.querySelectorAll(".entity")];
    for (const one of cards) one.hidden = !one.textContent.toLowerCase().includes(filter.value.trim().toLowerCase());
    unmatched.hidden = !cards.length || cards.some((one) => !one.hidden);
  }

  function render(items) {
    requestAnimationFrame(sift);
    if (!items.length)
      return empty(
        "entities",
        "Nobody and nothing has been seen yet",
        "People, animals, vehicles and things gather here as they appear.",
      );
    // Furniture would otherwise stand between the visitors.
    return h("div.gallery", items.toSorted((a, b) => isScenery(a) - isScenery(b)).map(card));
  }

  const page = (cursor) => get("api/entities", { stream, mentioned, cursor, limit: PAGE }, signal);
  followPages(list, page, render, signal);
  const also = check("Also those only mentioned", {
    checked: mentioned,
    "data-keep": "mentioned",
    onchange: () => choose({ mentioned: mentioned ? "" : "1" }),
  });
  return [h("div.search", h("div.with-icon", icon("search"), filter), also), list, unmatched];
}

const isScenery = ({ sightings }) => sightings.length > 0 && sightings.every((one) => one.scenery);
const isSpeaker = (id) => id.includes(".0.speaker-");

function card({ id, text, label, frame, sightings }) {
  const seen = isScenery({ sightings }) ? "scenery" : `seen ${times(sightings.length)}`;
  const about = joined(label !== text && label, sightings.length ? seen : isSpeaker(id) ? "heard" : "mentioned");
  return h(
    "button.entity",
    { onclick: () => openEntity(id), "data-keep": id },
    thumbnail(frame, sightings.length ? "picture" : "ask"),
    h("span.words", h("strong", { dir: "auto" }, text), h("small", about)),
  );
}

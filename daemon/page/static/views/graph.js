// The entity graph: drawn by Cytoscape, which is loaded only here, or as a list.

import { get, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { thumbnail } from "../core/evidence.js";
import { follow } from "../core/follow.js";
import { counted } from "../core/format.js";
import { on } from "../core/state.js";
import { button, empty } from "../core/widgets.js";
import { openEntity } from "./entity.js";

// A drawing that fits a phone has labels too small to read, and takes every swipe for itself.
const NARROW = matchMedia("(max-width: 48rem)");
const PADDING = 24;
const MAX_FITTED_ZOOM = 1.25;
const LAYOUT = {
  name: "cose",
  animate: false,
  fit: false,
  nodeDimensionsIncludeLabels: true,
  idealEdgeLength: 60,
  nodeRepulsion: 9000,
  componentSpacing: 50,
};

const outline = ({ nodes, edges }) => [nodes.map(({ id, name }) => id + name).sort(), edges.length].join();

export function graph(stream, signal) {
  const root = h("div.stack");
  let [cytoscape, drawn, held] = [];

  async function read() {
    const narrow = NARROW.matches;
    const [library, found] = await Promise.all([
      narrow || import("../vendor/cytoscape-3.35.1.js"),
      get("api/graph", { stream }, signal),
    ]);
    if (narrow) return { ...found, narrow };
    cytoscape = library.default;
    // Each drawing is laid out anew, so counts that have only grown are not worth one.
    if (!held || outline(found) !== outline(held)) held = found;
    return held;
  }

  function render({ nodes, edges, total, narrow }) {
    drawn?.destroy();
    drawn = null;
    if (!nodes.length) return empty("graph", "The graph is empty", "It grows from what is seen, described and said.");
    const note =
      total > nodes.length
        ? `The ${nodes.length} best known of ${total} entities.`
        : "Choose an entity for its history.";
    if (narrow) return [h("p.muted", note), listed(nodes, edges)];
    const canvas = h("div.graph", {
      role: "img",
      "aria-label": `A graph of ${counted(nodes.length, "entity", "entities")}. The list below has the same.`,
    });
    const fit = () => drawn.fit(null, PADDING).zoom(Math.min(drawn.zoom(), MAX_FITTED_ZOOM)).center();
    // It measures its container, which has to be in the page first.
    requestAnimationFrame(() => {
      if (!canvas.isConnected) return;
      drawn = cytoscape({
        container: canvas,
        elements: elements(nodes, edges),
        style: look(root),
        layout: LAYOUT,
        minZoom: 0.15,
        maxZoom: 3,
      });
      drawn.on("tap", "node", ({ target }) => openEntity(target.id()));
      drawn.on("mouseover", "node", ({ target }) =>
        drawn.elements().not(target.closedNeighborhood()).addClass("faint"),
      );
      drawn.on("mouseout tap", () => drawn.elements().removeClass("faint"));
      drawn.on("resize", fit);
      fit();
    });
    const keys = h("span.keys", h("span.key", h("i.arrivals"), "Seen"), h("span.key", h("i.speech"), "Only mentioned"));
    const foot = h(
      "div.card-foot.legend",
      h("span.grow", note),
      keys,
      button("Fit to the window", fit, { icon: "fit", kind: "quiet bare" }),
    );
    return [h("div.card.flush", canvas, foot), h("details", h("summary", "As a list"), listed(nodes, edges))];
  }

  NARROW.addEventListener("change", follow(root, read, render, signal), { signal });
  on("theme", () => drawn?.style(look(root)), signal);
  signal.addEventListener("abort", () => drawn?.destroy());
  return root;
}

const endsOf = (edges) => new Set(edges.flatMap(({ subject, object }) => [subject, object]));

function elements(nodes, edges) {
  const node = ({ id, name, tracked, frame }) => ({
    data: { id, name, ...(tracked && frame && { picture: url(frame).href }) },
    classes: tracked ? "seen" : "",
  });
  const edge = ({ subject, object, relation }) => ({ data: { source: subject, target: object, relation } });
  // A word that was only mentioned, and joins nothing, would only take room from the rest.
  const joinedUp = endsOf(edges);
  return [
    ...nodes.filter(({ id, tracked }) => tracked || joinedUp.has(id) || !edges.length).map(node),
    ...edges.map(edge),
  ];
}

function look(root) {
  // A canvas can't read the page's variables, so an element resolves each.
  function colour(name) {
    const probe = root.appendChild(h("span", { style: { color: `var(--${name})` } }));
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  }
  const backed = {
    "text-background-color": colour("surface"),
    "text-background-opacity": 0.9,
    "text-background-padding": 2,
  };
  const font = { "font-family": getComputedStyle(root).fontFamily.replaceAll('"', ""), ...backed };
  const node = {
    label: "data(name)",
    width: 16,
    height: 16,
    "background-color": colour("second"),
    color: colour("text"),
    "font-size": 13,
  };
  const below = { "text-valign": "bottom", "text-margin-y": 6, "text-max-width": 130, "text-wrap": "ellipsis" };
  const line = {
    width: 1.5,
    "curve-style": "bezier",
    "line-color": colour("strong-line"),
    "target-arrow-color": colour("strong-line"),
    "target-arrow-shape": "triangle",
  };
  return [
    { selector: "node", style: { ...node, ...below, ...font } },
    {
      selector: ".seen",
      style: {
        width: 52,
        height: 52,
        "background-color": colour("accent"),
        "border-width": 3,
        "border-color": colour("accent"),
        "font-weight": 600,
      },
    },
    {
      selector: "node[picture]",
      style: { "background-image": "data(picture)", "background-fit": "cover", "background-image-crossorigin": "null" },
    },
    {
      selector: "edge",
      style: {
        ...line,
        ...font,
        label: "data(relation)",
        color: colour("muted"),
        "font-size": 11,
        "text-rotation": "autorotate",
      },
    },
    { selector: ".faint", style: { opacity: 0.2 } },
  ];
}

/** Each entity with what it does. It also serves a keyboard or a screen reader. */
function listed(nodes, edges) {
  const names = new Map(nodes.map(({ id, name }) => [id, name]));
  const link = (id, keep = id) =>
    h("button.link", { onclick: () => openEntity(id), dir: "auto", "data-keep": keep }, names.get(id));
  const relation = ({ subject, relation: words, object, count }) =>
    h("li", `${words} `, link(object, subject + words + object), count > 1 && h("span.muted", ` ×${count}`));
  const own = (id) => edges.filter(({ subject }) => subject === id);
  const card = ({ id, tracked, frame }) =>
    h(
      "li.card",
      thumbnail(tracked && frame, tracked ? "picture" : "ask"),
      h("div", h("h3", link(id)), h("ul", own(id).map(relation))),
    );
  const acts = ({ id }) => own(id).length > 0;
  const cards = [...nodes.filter(acts), ...nodes.filter((node) => node.tracked && !acts(node))].map(card);
  const joinedUp = endsOf(edges);
  const alone = nodes.filter(({ id, tracked }) => !tracked && !joinedUp.has(id)).map(({ id }) => link(id));
  return h("ul.relations", cards, alone.length > 0 && h("li.alone", h("span.muted", "Others"), alone));
}

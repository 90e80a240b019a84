// One entity's history, and the ways to put it right.

import { all, get, path, send } from "../core/api.js";
import { confirmed, dialog, toast } from "../core/dialogs.js";
import { fill, h } from "../core/dom.js";
import { place, shot, thumbnail } from "../core/evidence.js";
import { follow } from "../core/follow.js";
import { counted, joined, length, sentence, times } from "../core/format.js";
import { play } from "../core/player.js";
import { state, titleOf } from "../core/state.js";
import { button, field, form, loaded } from "../core/widgets.js";
import { correctionList } from "./managing/corrections.js";
import { forgetEntity } from "./managing/forgetting.js";

const ORIGINS = { speech: "said", caption: "described", track: "tracked" };
const MAX_CANDIDATES = 1000;

export function openEntity(id) {
  const body = h("div.stack");
  const box = dialog("Entity", body, "entity-box");
  const closed = new AbortController();
  box.addEventListener("close", () => closed.abort());
  const reload = follow(body, read, render, closed.signal);

  async function read() {
    const entity = await get(path`api/entities/${id}`);
    return { ...entity, corrections: await all("api/corrections", { entity: entity.id }) };
  }

  function render(entity) {
    fill(box.querySelector("h2"), (box.ariaLabel = entity.name));
    return [portrait(entity, changed), sightings(entity, changed), corrected(entity, box), facts(entity)];
  }

  /** `next` is the entity to show from now on, or null where none is left. */
  async function changed(news, next = id) {
    toast(news);
    if (!next) return box.close();
    id = next;
    await reload();
    box.querySelector("button").focus();
  }
}

function portrait(entity, changed) {
  async function rename({ name }) {
    const named = await send("PATCH", path`api/entities/${entity.id}`, { name });
    await changed(`Named ${named.taught_name}.`);
  }
  const name = h("input", {
    name: "name",
    value: entity.taught_name,
    required: true,
    maxlength: 80,
    dir: "auto",
    placeholder: "What to call it",
  });
  const about = joined(
    sentence(entity.tracked ? entity.label : entity.type),
    entity.tracked ? `seen ${times(entity.total)}` : entity.id.includes(".0.speaker-") ? "heard" : "only mentioned",
  );
  const alike =
    entity.resembles.length > 0 &&
    h("p.muted", `It may be the same as ${entity.resembles.map((one) => one.name).join(" or ")}.`);
  return h(
    "div.portrait",
    thumbnail(entity.frame, "entities"),
    h(
      "div.stack",
      h("p.muted", about),
      form(".inline.admin", rename, field("Name", name), button("Save name", null, { kind: "primary" })),
      alike,
      h(
        "div.actions.admin",
        button("Merge with another…", () => merge(entity, changed), { kind: "small" }),
        button("Forget…", () => forgetEntity(entity), { icon: "forget", kind: "small" }),
      ),
    ),
  );
}

function merge(entity, changed) {
  async function into(other) {
    const text = `All that is known of ${entity.name} becomes part of ${other.name}.`;
    if (!(await confirmed("Merge these two?", text, "Merge"))) return;
    try {
      const merged = await send("POST", path`api/entities/${entity.id}/merge`, { into: other.id });
      box.close();
      await changed(`Merged into ${merged.taught_name ?? merged.name}.`, merged.id);
    } catch (error) {
      toast(error.message, { bad: true });
    }
  }
  const list = h("div.gallery.tight");
  const sift = ({ target }) =>
    [...list.children].forEach(
      (one) => (one.hidden = !one.textContent.toLowerCase().includes(target.value.toLowerCase())),
    );
  const filter = h("input", { type: "search", "aria-label": "Filter", placeholder: "Filter by name", oninput: sift });
  const box = dialog(`Which is the same as ${entity.name}?`, [filter, list], "entity-box");
  loaded(list, async () => {
    const { items: others } = await get(path`api/entities/${entity.id}/candidates`, { limit: MAX_CANDIDATES });
    const choice = (one) =>
      h(
        "button.entity",
        { onclick: () => into(one) },
        thumbnail(one.frame, "ask"),
        h("span.words", h("strong", { dir: "auto" }, one.name)),
      );
    return others.length ? others.map(choice) : h("p.muted", "There is no other of its kind.");
  });
}

function sightings(entity, changed) {
  if (!entity.sightings.length) return null;
  const chosen = new Set();
  async function split() {
    const made = await send("POST", "api/entities", { sightings: [...chosen] });
    await changed(`Split off as ${made.name}.`);
  }
  async function markWrong() {
    const text = "It will no longer be counted, or be given as evidence. You can undo that under Corrections.";
    if (!(await confirmed(`Mark ${counted(chosen.size, "sighting")} as wrong?`, text, "Mark as wrong"))) return;
    for (const id of chosen) await send("DELETE", path`api/sightings/${id}`);
    await changed("Marked as wrong.", chosen.size < entity.total ? entity.id : null);
  }
  const splitting = button("Split off", split, {
    kind: "small",
    disabled: true,
    title: "Make another entity of the chosen sightings",
  });
  const marking = button("Mark as wrong", markWrong, { kind: "small", disabled: true });

  function item(sighting) {
    function onchange({ target }) {
      chosen[target.checked ? "add" : "delete"](sighting.id);
      marking.disabled = !chosen.size;
      splitting.disabled = !chosen.size || chosen.size === entity.total;
    }
    const pick = h("input.admin", {
      type: "checkbox",
      "aria-label": `Choose the sighting at ${place(sighting)}`,
      onchange,
    });
    if (entity.total === 1) onchange({ target: Object.assign(pick, { checked: true, hidden: true }) });
    return h(
      "li",
      shot(sighting),
      h(
        "label.check",
        pick,
        h(
          "small",
          joined(
            state.streams.length > 1 && titleOf(sighting.stream),
            length(sighting.duration),
            sighting.scenery && "scenery",
          ),
        ),
      ),
    );
  }

  const title = entity.total > entity.sightings.length ? `Last ${entity.sightings.length} sightings` : "Sightings";
  return h(
    "section.stack",
    h("div.actions", h("h3.grow", title), h("div.actions.admin", splitting, marking)),
    h("ul.sightings", entity.sightings.map(item)),
  );
}

function corrected({ corrections }, box) {
  // An entity that was only split off goes when that is undone.
  const list = correctionList(corrections, ({ kind }) => kind === "split" && box.close());
  return corrections.length > 0 && h("section", h("h3", "Your corrections"), list);
}

function facts(entity) {
  const line = (fact) =>
    h(
      "button.line",
      { onclick: () => play(fact) },
      h("span.time", place(fact)),
      h("span.grow", { dir: "auto" }, fact.text),
      h("small.muted", ORIGINS[fact.origin]),
    );
  return h(
    "section",
    h("h3", "History"),
    entity.facts.length ? h("div.facts", entity.facts.map(line)) : h("p.muted", "Nothing more is known of it."),
  );
}

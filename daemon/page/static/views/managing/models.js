// Which model answers, and which do the rest.

import { get, poll } from "../../core/api.js";
import { dialog } from "../../core/dialogs.js";
import { h, refill } from "../../core/dom.js";
import { notice } from "../../core/widgets.js";

const POLL_SECONDS = 10;
const ROLES = {
  answer: "Answers questions",
  plan: "Reads unusual wordings",
  caption: "Describes pictures",
  memory: "Writes summaries",
};
const BUILT_IN = {
  detector: "Finds people and things",
  appearance: "Tells them apart",
  image_text: "Searches pictures",
  vision: "Checks pictures",
  speech: "Hears speech",
  voices: "Tells voices apart",
  sentences: "Searches words",
  reader: "Finds answers in speech",
  reasoner: "Writes titles",
};

function called({ where, model, up, kept_local: local }) {
  if (where === "built in") return `the built-in models${local ? ", since a stream must stay on this machine" : ""}`;
  const name = `${model ?? "a model"} on ${where === "server" ? "a server" : where}`;
  return up ? name : `the built-in models, while ${name} can't be reached`;
}

/** A line that says who answers a question about that stream, or about all. It opens the whole list. */
export function answeredBy(stream, signal) {
  const line = h("p.answered-by");
  async function update() {
    const models = await get("api/models", { stream }, signal);
    const answer = models.roles.find(({ role }) => role === "answer");
    refill(line, [models], () => h("button", { onclick: () => show(models) }, `Answers come from ${called(answer)}`));
  }
  poll(update, POLL_SECONDS, signal);
  return line;
}

function show({ roles, built_in: builtIn }) {
  const list = (names, valueOf) =>
    h(
      "dl.models",
      Object.entries(names).map(([key, job]) => [h("dt", job), h("dd", valueOf(key))]),
    );
  const sends = roles.some(({ where, kept_local: local }) => local || where === "server");
  dialog("Models", [
    list(ROLES, (key) => called(roles.find(({ role }) => role === key))),
    sends
      ? notice(
          "warn",
          "A server gets the pictures and words that its job needs, but none of a stream that must stay on this machine.",
        )
      : h("p.muted", "No picture or word is sent to a model server."),
    h("h3", "Built in"),
    list(BUILT_IN, (key) => builtIn[key]),
  ]);
}

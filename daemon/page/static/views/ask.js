// The conversation, and the box in which to ask.

import { fill, h } from "../core/dom.js";
import { onChange } from "../core/follow.js";
import { on, state, streamNamed, titleOf, wording } from "../core/state.js";
import { button, empty, heading, streamPicker } from "../core/widgets.js";
import { reply } from "./answer.js";
import { conversation, draft, pose, restartConversation } from "./conversation.js";
import { answeredBy } from "./managing/models.js";

const EXAMPLES = ["What did I miss?", "Is anyone there?", "How many people came by?", "What was talked about?"];

export function askView(params, signal) {
  const stream = streamNamed(params.stream)?.name;
  const log = h("div.turns", { role: "log", "aria-label": "Conversation" });
  const elements = new Map();

  function draw(turn, scrolls = true) {
    if (!conversation.turns.includes(turn)) return;
    if (!elements.size) fill(log);
    if (!elements.has(turn)) {
      elements.set(turn, h("div.reply"));
      const about = turn.stream ? titleOf(turn.stream) : state.streams.length > 1 && "All streams";
      log.append(
        h(
          "article.turn",
          h("p.question", { dir: "auto" }, turn.question),
          about && h("small.asked-of.muted", { dir: "auto" }, about),
          elements.get(turn),
        ),
      );
    }
    fill(
      elements.get(turn),
      reply(turn, () => pose(turn.question, turn.stream)),
    );
    if (scrolls && turn === conversation.turns.at(-1))
      requestAnimationFrame(() => log.lastChild?.scrollIntoView({ block: "start" }));
  }

  function begin() {
    const examples = EXAMPLES.map((text) => button(text, () => void pose(text, stream), { kind: "chip" }));
    elements.clear();
    fill(
      log,
      empty(
        "ask",
        "Ask about anything that was seen or said",
        "Each answer comes with the moments that show it.",
        h("div.actions.centre", examples),
      ),
    );
    conversation.turns.forEach((turn) => draw(turn));
  }

  function restart() {
    restartConversation();
    begin();
    input.focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (input.value.trim()) pose(input.value.trim(), stream);
    draft.set((input.value = ""));
  }

  const input = h("input", {
    "aria-label": "Question",
    placeholder: stream ? `Ask about ${titleOf(stream)}…` : "Ask a question…",
    value: draft.get(),
    oninput: () => draft.set(input.value),
    maxlength: 4000,
    dir: "auto",
    enterkeyhint: "send",
    "data-slash": true,
    "data-keep": "question",
  });
  // What is unfolded at the bottom would lie behind the question box.
  log.addEventListener("toggle", ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }), true);
  on("turn", draw, signal);
  let worded = wording();
  onChange(() => {
    if (worded === wording() || !elements.size) return;
    worded = wording();
    conversation.turns.forEach((turn) => draw(turn, false));
  }, signal);
  begin();
  // On a phone, the keyboard would cover the conversation.
  if (matchMedia("(pointer: fine)").matches)
    queueMicrotask(() => document.activeElement.matches("select") || input.focus());
  return h(
    "div.ask",
    heading(
      "Ask",
      streamPicker(stream, signal),
      button("New", restart, { icon: "add", "aria-label": "New conversation" }),
    ),
    log,
    h(
      "div.dock",
      h(
        "form.composer",
        { onsubmit, autocomplete: "off" },
        input,
        button("Send", null, { icon: "up", kind: "primary bare" }),
      ),
      answeredBy(stream, signal),
    ),
  );
}

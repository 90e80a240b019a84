// A conversation. It lasts as long as the tab, and a question goes on while other views are shown.

import { fill, h } from "../core/dom.js";
import { ask } from "../core/socket.js";
import { on, streamNamed, tell } from "../core/state.js";
import { button, empty, heading, streamPicker } from "../core/widgets.js";
import { reply } from "./answer.js";

const KEY = "framelore.conversation";
const MAX_KEPT_TURNS = 30;
const EXAMPLES = ["What happened?", "Is anyone there?", "How many people came by?", "What was talked about?"];

const fresh = () => ({ id: crypto.getRandomValues(new Uint32Array(3)).join("-"), turns: [] });
let conversation = JSON.parse(sessionStorage.getItem(KEY)) ?? fresh();

function keep() {
  const turns = conversation.turns.filter((turn) => turn.answer).slice(-MAX_KEPT_TURNS);
  sessionStorage.setItem(KEY, JSON.stringify({ id: conversation.id, turns }));
}

async function pose(question, stream) {
  const stopping = new AbortController();
  const turn = { question, stream, steps: [], stop: () => stopping.abort() };
  const onStep = (step) => turn.steps.push(step) && tell("turn", turn);
  conversation.turns.push(turn);
  tell("turn", turn);
  try {
    const asked = { question, streams: stream ? [stream] : null, conversation: conversation.id, explain: true };
    turn.answer = await ask(asked, onStep, stopping.signal);
  } catch (error) {
    turn.answer = {
      status: "error",
      error: error.name === "AbortError" ? "You stopped this question." : error.message,
    };
  }
  tell("turn", turn);
  keep();
}

export function askView(params, signal) {
  const stream = streamNamed(params.stream)?.name;
  const log = h("div.turns", { role: "log", "aria-label": "Conversation" });
  const elements = new Map();

  function draw(turn) {
    if (!conversation.turns.includes(turn)) return;
    if (!elements.size) fill(log);
    if (!elements.has(turn)) {
      elements.set(turn, h("div.reply"));
      log.append(h("article.turn", h("p.question", { dir: "auto" }, turn.question), elements.get(turn)));
    }
    fill(
      elements.get(turn),
      reply(turn, () => pose(turn.question, turn.stream)),
    );
    if (turn === conversation.turns.at(-1))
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
    conversation.turns.forEach(draw);
  }

  function restart() {
    for (const turn of conversation.turns) if (!turn.answer) turn.stop();
    conversation = fresh();
    keep();
    begin();
    input.focus();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (input.value.trim()) pose(input.value.trim(), stream);
    input.value = "";
  }

  const input = h("input", {
    "aria-label": "Question",
    placeholder: "Ask a question…",
    maxlength: 4000,
    dir: "auto",
    enterkeyhint: "send",
    "data-slash": true,
  });
  // What is unfolded at the bottom would lie behind the question box.
  log.addEventListener("toggle", ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }), true);
  on("turn", draw, signal);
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
    ),
  );
}

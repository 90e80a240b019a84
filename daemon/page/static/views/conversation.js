// The tab's conversation. It outlasts a change of view and a reload, but not a login, or anything being forgotten.

import { ask } from "../core/socket.js";
import { on, state, tell } from "../core/state.js";
import { loginMark } from "./login.js";

const KEY = "framelore.conversation";
const DRAFT_KEY = "framelore.draft";
const MAX_KEPT_TURNS = 30;

export const conversation = { id: null, basis: null, turns: [] };
export const draft = {
  get: () => sessionStorage.getItem(DRAFT_KEY) ?? "",
  set: (text) => sessionStorage.setItem(DRAFT_KEY, text),
};

const basis = () => `${loginMark()} ${state.forgotten}`;

function keep() {
  const turns = conversation.turns.map(({ question, stream, answer }) => ({ question, stream, answer }));
  // Where the browser has no room for all, the latest are kept.
  for (let count = MAX_KEPT_TURNS; count > 0; count = Math.floor(count / 2)) {
    try {
      return sessionStorage.setItem(KEY, JSON.stringify({ ...conversation, turns: turns.slice(-count) }));
    } catch {
      sessionStorage.removeItem(KEY);
    }
  }
}

export function restartConversation() {
  const { turns } = conversation;
  Object.assign(conversation, { id: crypto.getRandomValues(new Uint32Array(3)).join("-"), basis: basis(), turns: [] });
  for (const turn of turns) if (!turn.answer) turn.stop();
  keep();
}

/** As the page loads. What had no answer yet is asked again. */
export function resumeConversation() {
  const kept = JSON.parse(sessionStorage.getItem(KEY));
  if (kept?.basis === basis()) Object.assign(conversation, kept);
  else restartConversation();
  for (const turn of conversation.turns) if (!turn.answer) settle(turn);
  on("forgotten", restartConversation);
}

export function pose(question, stream) {
  const turn = { question, stream };
  conversation.turns.push(turn);
  keep();
  settle(turn);
}

async function settle(turn) {
  const stopping = new AbortController();
  Object.assign(turn, { steps: [], stop: () => stopping.abort() });
  tell("turn", turn);
  const asked = {
    question: turn.question,
    streams: turn.stream ? [turn.stream] : null,
    conversation: conversation.id,
    follows: conversation.turns.some(({ answer }) => answer && answer.status !== "error"),
    explain: true,
  };
  try {
    turn.answer = await ask(asked, (step) => turn.steps.push(step) && tell("turn", turn), stopping.signal);
    keep();
  } catch (error) {
    const isStopped = error.name === "AbortError";
    turn.answer = { status: "error", error: isStopped ? "You stopped this question." : error.message };
    // A reload breaks the connection too, and that question is to stay open.
    if (isStopped) keep();
  }
  tell("turn", turn);
}

// Finds out who is there, and then shows the login or the page.

import { get } from "./core/api.js";
import { fill } from "./core/dom.js";
import { connect } from "./core/socket.js";
import { keepCurrent, state } from "./core/state.js";
import { failure } from "./core/widgets.js";
import { shell } from "./shell.js";
import { resumeConversation } from "./views/conversation.js";
import { login } from "./views/login.js";
import { openFirst } from "./views/review.js";

const root = document.getElementById("app");

async function start() {
  try {
    Object.assign(state, await get("api/session"));
    if (!state.role) {
      sessionStorage.clear();
      return fill(root, login());
    }
    await Promise.all([keepCurrent(), openFirst()]);
  } catch (error) {
    return fill(root, failure(error, start));
  }
  connect();
  resumeConversation();
  shell(root);
}

// A page that the browser kept for its Back button may have missed a logout.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
start();

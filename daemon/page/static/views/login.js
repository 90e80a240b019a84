// Asks for the token. The daemon keeps the login in a cookie that no script can read.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { button, field, form } from "../core/widgets.js";

const KEY = "framelore.login";

/** It differs for each login in this browser. */
export const loginMark = () => localStorage.getItem(KEY);

export function login() {
  const token = h("input", {
    type: "password",
    name: "token",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  async function submit(values) {
    token.select();
    await send("POST", "api/session", { token: values.token.trim() });
    localStorage.setItem(KEY, Date.now());
    location.reload();
  }
  return h(
    "main.login",
    form(
      ".card.stack",
      submit,
      h("h1.brand", h("img", { src: "static/icon.svg", alt: "" }), "framelore"),
      h("p.muted", "Enter this server's token to see its streams."),
      field("Token", token),
      button("Log in", null, { kind: "primary" }),
    ),
  );
}

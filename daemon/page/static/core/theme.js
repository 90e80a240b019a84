// Light or dark: as the system has it, or as was chosen in this browser.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { tell } from "./state.js";

const KEY = "framelore.theme";
const NEXT = { auto: "light", light: "dark", dark: "auto" };
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(KEY) in NEXT ? localStorage.getItem(KEY) : "auto";
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => tell("theme"));

export function themeButton() {
  const control = h("button.button.quiet.bare", { onclick: change });
  function draw() {
    control.title = control.ariaLabel = `Theme: ${root.dataset.theme}`;
    return fill(control, icon(root.dataset.theme));
  }
  function change() {
    localStorage.setItem(KEY, (root.dataset.theme = NEXT[root.dataset.theme]));
    draw();
    tell("theme");
  }
  return draw();
}

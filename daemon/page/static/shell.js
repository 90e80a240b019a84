// What stands around every view, and which view the address names.

import { all, leave, send } from "./core/api.js";
import { confirmed, toast } from "./core/dialogs.js";
import { fill, h } from "./core/dom.js";
import { icon } from "./core/icons.js";
import { current, href } from "./core/route.js";
import { on, state, streamNamed } from "./core/state.js";
import { themeButton } from "./core/theme.js";
import { button, heading, noStreams } from "./core/widgets.js";
import { askView } from "./views/ask.js";
import { entitiesView } from "./views/entities.js";
import { modeSwitch } from "./views/modes.js";
import { reviewView } from "./views/review.js";
import { shares } from "./views/sharing.js";
import { streamsView } from "./views/streams.js";
import { timelineView } from "./views/timeline.js";
import { tray } from "./views/tray.js";
import { sending } from "./views/uploading.js";
import { watchTitle, watchesView } from "./views/watches.js";

// A view that `needs` the memory gives way to a note until something has been watched.
const VIEWS = {
  review: { title: "Review", show: reviewView, needs: "memory" },
  streams: { title: "Streams", show: streamsView },
  ask: { title: "Ask", show: askView, needs: "memory" },
  timeline: { title: "Timeline", show: timelineView, needs: "memory" },
  entities: { title: "Entities", show: entitiesView, needs: "memory" },
  watches: { title: "Watches", show: watchesView },
};

const hasMemory = () => state.streams.some((stream) => stream.start);
/** Each view keeps its stream while others are shown. */
const streamKey = (view) => `framelore.stream.${view}`;

export function shell(root) {
  const links = Object.entries(VIEWS).map(([name, { title }]) =>
    h("a", { href: `#/${name}`, "data-view": name }, icon(name), h("span", title)),
  );
  const view = h("div#view", { tabindex: -1 });
  const away = h(
    "p.notice.bad",
    { role: "alert", hidden: true },
    icon("warning"),
    "framelore can't be reached. Trying again…",
  );
  document.body.dataset.role = state.role;
  fill(
    root,
    h("button.skip", { onclick: () => view.focus() }, "Skip to content"),
    h(
      "header.side",
      h("a.brand", { href: "#/streams" }, h("img", { src: "static/icon.svg", alt: "" }), "framelore"),
      h("nav", { "aria-label": "Views" }, links),
      modeSwitch(),
      h(
        "div.side-tools",
        state.role === "reader" && h("span.badge", icon("lock"), "Read-only"),
        themeButton(),
        state.login && button("Log out", logOut, { icon: "leave", kind: "quiet bare" }),
      ),
    ),
    h("main", away, tray(), view),
  );

  let life;
  let shown;
  let basis;
  /** What a view takes for granted as it is drawn. */
  const basisNow = () => VIEWS[shown].needs && `${hasMemory()} ${!!streamNamed(current().params.stream)}`;

  function show(event) {
    const { name: asked, params } = current();
    const name = Object.hasOwn(VIEWS, asked) ? asked : "streams";
    const focused = document.activeElement?.dataset.keep;
    life?.abort();
    life = new AbortController();
    if (event) for (const open of document.querySelectorAll("dialog[open]")) open.close();
    sessionStorage.setItem(streamKey(name), params.stream ?? "");
    for (const link of links) {
      link.ariaCurrent = link.dataset.view === name ? "page" : null;
      link.href = href(link.dataset.view, { stream: sessionStorage.getItem(streamKey(link.dataset.view)) });
    }
    document.title = `${VIEWS[name].title} · framelore`;
    document.body.dataset.view = name;
    const early = VIEWS[name].needs && !hasMemory();
    fill(view, early ? [heading(VIEWS[name].title), noStreams(name)] : VIEWS[name].show(params, life.signal));
    // A control that changes the address is drawn anew, and the keyboard should stay on it.
    const again = focused && view.querySelector(`[data-keep="${CSS.escape(focused)}"]`);
    if (again || event) (again || view).focus({ preventScroll: true });
    if (name !== shown) scrollTo(0, 0);
    shown = name;
    basis = basisNow();
  }

  function dropForgotten() {
    for (const open of document.querySelectorAll("dialog[open]:not(.stays)")) open.close();
    for (const note of document.querySelectorAll("a.toast")) note.remove();
    show();
  }

  addEventListener("hashchange", show);
  addEventListener("keydown", focusSearch);
  on("streams", () => basisNow() === basis || show());
  on("forgotten", dropForgotten);
  on("reachable", (reachable) => (away.hidden = reachable));
  on("alert", (alert) => alert.phase === "start" && announce(alert));
  show();
}

async function announce({ watch, description }) {
  const watches = await all("api/watches").catch(() => []);
  toast(description, { title: watchTitle(watches, watch), mark: "watches", href: "#/watches" });
}

function focusSearch(event) {
  const field = document.querySelector("[data-slash]");
  if (event.key !== "/" || !field || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  field.focus();
}

async function logOut() {
  const work = [shares.size && "stops sharing", sending.size && "cancels the uploads that are being sent"].filter(Boolean);
  if (work.length && !(await confirmed("Log out?", `That ${work.join(", and ")}.`, "Log out"))) return;
  await send("DELETE", "api/session");
  leave();
}

// The streams, with one of them large.

import { path, poll, send } from "../core/api.js";
import { confirmed } from "../core/dialogs.js";
import { h, refill } from "../core/dom.js";
import { viewThumbnail } from "../core/evidence.js";
import { clock, sentence } from "../core/format.js";
import { icon } from "../core/icons.js";
import { href } from "../core/route.js";
import { on, refresh, state, streamNamed, uploadNamed } from "../core/state.js";
import { button, empty, heading, notice } from "../core/widgets.js";
import { plainCause } from "../core/words.js";
import { editStream } from "./managing/editing.js";
import { forgetTime } from "./managing/forgetting.js";
import { startWatching, watchAgain } from "./managing/replaying.js";
import { monitor } from "./monitor.js";
import { share, sharedAs, shares, stopSharing } from "./sharing.js";
import { addStream, firstRun } from "./sources.js";
import { transcript } from "./transcript.js";
import { deleteUpload } from "./tray.js";
import { unfinishedNotices } from "./unfinished.js";

const THUMBNAIL_SECONDS = 15;

export function streamsView(params, signal) {
  const [root, strip] = [h("div.stack"), h("nav.strip", { "aria-label": "Streams" })];
  const deletions = h("div.stack");
  const thumbnails = new Map();
  let life;
  let name = params.stream;

  function tile(stream) {
    const key = `${stream.name} ${!!stream.start}`;
    if (!thumbnails.has(key)) thumbnails.set(key, viewThumbnail(stream.name, stream.live ? null : stream.start));
    const link = { href: href("streams", { stream: stream.name }), "aria-current": stream.name === name && "true" };
    return h(
      "a.tile",
      { ...link, "data-keep": stream.name },
      thumbnails.get(key),
      h("span", h("strong", { dir: "auto" }, stream.title), badge(stream)),
    );
  }

  function draw() {
    const { streams } = state;
    const chosen =
      streamNamed(params.stream) ?? streamNamed(name) ?? streams.find((one) => one.state === "live") ?? streams[0];
    name = chosen?.name;
    refill(
      strip,
      [name, streams.map((one) => [one.name, one.title, one.state, !one.start, !one.unfinished])],
      () => streams.length > 1 && streams.map(tile),
    );
    const due = streams.filter((one) => one.deletions.length);
    deletions.hidden = !due.length;
    refill(
      deletions,
      due.map((one) => [one.title, deletionText(one)]),
      () => due.map(deletionNotice),
    );
    refill(root, [name], () => {
      life?.abort();
      life = new AbortController();
      if (!chosen)
        return state.role === "admin"
          ? firstRun()
          : empty("streams", "There are no streams yet", "An admin can add one.");
      const add = button("Add stream", addStream, { icon: "add", kind: "primary admin" });
      return [heading("Streams", add), deletions, strip, focus(name, AbortSignal.any([signal, life.signal]))];
    });
  }

  async function updateThumbnails() {
    for (const { name: live } of state.streams.filter((one) => one.state === "live")) {
      const thumbnail = thumbnails.get(`${live} true`);
      if (thumbnail?.isConnected && thumbnail.getBoundingClientRect().left < innerWidth) await thumbnail.update();
    }
  }

  on("streams", draw, signal);
  draw();
  requestAnimationFrame(() =>
    strip.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" }),
  );
  poll(updateThumbnails, THUMBNAIL_SECONDS, signal);
  return root;
}

function deletionText({ deletions }) {
  return deletions
    .map(
      ({ kind, at }) => `Its old ${kind === "frames" ? "pictures" : kind} will be deleted at ${clock(at, "short")}. `,
    )
    .join("");
}

function deletionNotice(stream) {
  async function keep() {
    await send("PATCH", path`api/streams/${stream.name}`, { kept: true });
    await refresh();
  }
  const stop = button("Keep everything", keep, { kind: "small admin" });
  return notice("warn", h("strong", `A deletion by age waits on ${stream.title}. `), deletionText(stream), stop);
}

function badge(stream) {
  if (!stream.live && !stream.start) return h("span.badge.paused", "Not watched yet");
  if (stream.unfinished && !stream.live) return h("span.badge.paused", "Partly watched");
  return stream.live ? h(`span.badge.dot.${stream.state}`, sentence(stream.state)) : h("span.badge", "Recording");
}

function focus(name, signal) {
  const [head, trouble] = [h("div.card-head"), h("div")];
  const words = transcript(name, signal);
  const shown = monitor(name, signal, words);

  function draw() {
    const stream = streamNamed(name);
    if (!stream) return;
    const key = [
      stream.title,
      !stream.start,
      !stream.unfinished,
      stream.state,
      stream.live,
      stream.added,
      uploadNamed(name)?.state,
      shares.has(name),
    ];
    refill(head, key, () => [
      h("h2", { dir: "auto" }, stream.title),
      badge(stream),
      h("span.grow"),
      h("div.actions.tools", tools(stream, shown.time)),
    ]);
    refill(
      trouble,
      stream.error,
      () =>
        stream.error &&
        notice(
          "bad",
          h("strong", "This stream is down, and is being tried again. "),
          sentence(plainCause(stream.error)),
        ),
    );
  }

  for (const news of ["streams", "tray"]) on(news, draw, signal);
  draw();
  return h(
    "div.focus",
    h("section.card.flush", head, trouble, unfinishedNotices(name, signal), shown.elements),
    words.element,
  );
}

function tools({ name, title, state: phase, added, live, start }, shownTime) {
  const address = path`api/streams/${name}`;
  const paused = phase === "paused";
  async function pause() {
    stopSharing(name);
    await send("PATCH", address, { paused: !paused });
    await refresh();
  }
  async function remove() {
    if (!(await confirmed(`Remove ${title}?`, "It is no longer watched. Its memory and clips stay.", "Remove"))) return;
    stopSharing(name);
    await send("DELETE", address);
    await refresh();
  }
  const kind = added && !paused && phase !== "live" && !shares.has(name) && sharedAs(name);
  return [
    kind && button("Share again", () => share(kind, name), { icon: kind, kind: "small" }),
    (live || start) &&
      h("a.button.small", { href: href("ask", { stream: name }) }, icon("ask"), h("span.roomy", "Ask")),
    h(
      "a.button.small",
      { href: href("watches", { tab: "zones", stream: name }) },
      icon("zone"),
      h("span.roomy", "Zones"),
    ),
    live &&
      phase !== "ended" &&
      button(paused ? "Resume" : "Pause", pause, {
        icon: paused ? "play" : "pause",
        kind: "quiet bare admin",
        "data-keep": "pause",
      }),
    uploadNamed(name)?.state === "held" &&
      button("Start watching", () => startWatching(name), { kind: "small primary admin" }),
    button("Edit", () => editStream(name), { icon: "edit", kind: "quiet bare admin" }),
    ["done", "stopped", "failed"].includes(uploadNamed(name)?.state) &&
      start &&
      button("Watch again", () => watchAgain(name), { icon: "again", kind: "quiet bare admin" }),
    start && button("Forget…", () => forgetTime(name, shownTime()), { icon: "forget", kind: "quiet bare admin" }),
    added && button("Remove", remove, { icon: "remove", kind: "quiet bare admin" }),
    uploadNamed(name) &&
      button("Delete the file", () => deleteUpload(name), { icon: "remove", kind: "quiet bare admin" }),
  ];
}

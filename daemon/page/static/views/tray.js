// What goes on in the background: this browser's sharing, and uploads.

import { path, send } from "../core/api.js";
import { confirmed, toast } from "../core/dialogs.js";
import { fill, h, refill } from "../core/dom.js";
import { size } from "../core/format.js";
import { icon } from "../core/icons.js";
import { href } from "../core/route.js";
import { on, refresh, state, uploadNamed } from "../core/state.js";
import { button } from "../core/widgets.js";
import { shares, stopSharing } from "./sharing.js";
import { sending } from "./uploading.js";

const WORDS = {
  receiving: "Being sent",
  waiting: "Waiting to be watched",
  replaying: "Watching and listening",
  stopped: "Stopped before its end",
  failed: "Failed",
};

export function tray() {
  const [shared, uploads] = [h("div.stack"), h("div.stack")];
  const meters = new Map();

  let unfinished = [];

  function announce() {
    for (const { name } of unfinished.filter((one) => uploadNamed(one.name)?.state === "done")) {
      toast("It has been watched to its end. Ask about it.", {
        title: name,
        mark: "upload",
        href: href("ask", { stream: name }),
      });
    }
    unfinished = state.uploads.filter((one) => one.state !== "done");
  }

  function draw() {
    announce();
    refill(shared, [...shares.keys()], () => [...shares].map(shareRow));
    const own = [...sending].map(([name, { sent, total }]) => ({
      name,
      state: "sending",
      progress: total ? sent / total : 0,
      words: `Sending ${size(sent)} of ${size(total)}`,
    }));
    const rows = [...own, ...state.uploads.filter((one) => one.state !== "done" && !sending.has(one.name))];
    refill(
      uploads,
      rows.map((row) => [row.name, row.state]),
      () => rows.map((row) => uploadRow(row, meters)),
    );
    for (const row of rows) {
      const { bar, words } = meters.get(row.name);
      if (row.progress) bar.value = row.progress;
      const share = row.state === "replaying" ? `, ${Math.floor(row.progress * 100)}%` : "";
      fill(words, row.words ?? row.error ?? WORDS[row.state] + share);
    }
  }

  on("tray", draw);
  on("streams", draw);
  draw();
  return h("div.tray", shared, uploads);
}

function shareRow([name, { kind, media }]) {
  return h(
    "div.card.task",
    h("video", { srcObject: media, muted: true, autoplay: true, playsinline: true }),
    h(
      "div.grow",
      h("a", { href: href("streams", { stream: name }) }, name),
      h("small", `You are sharing your ${kind}`),
    ),
    button("Stop sharing", () => stopSharing(name), { icon: "stop", kind: "small" }),
  );
}

function uploadRow({ name, state: phase }, meters) {
  const [bar, words] = [h("progress", { "aria-label": `Progress of ${name}` }), h("small")];
  const halted = phase === "stopped" || phase === "failed";
  const resume = () => send("POST", path`api/uploads/${name}/replay`).then(refresh);
  const cancel = () => (sending.has(name) ? sending.get(name).cancel() : deleteUpload(name));
  meters.set(name, { bar, words });
  return h(
    `div.card.task.${halted ? "halted" : ""}`,
    h("span.emblem", icon(halted ? "warning" : "upload")),
    h("div.grow", h("a", { href: href("streams", { stream: name }) }, name), words, !halted && bar),
    halted && button("Continue", resume, { kind: "small admin" }),
    phase !== "receiving" &&
      button(`${halted ? "Delete" : "Cancel"} ${name}`, cancel, { icon: "close", kind: "quiet bare admin" }),
  );
}

export async function deleteUpload(name) {
  const text = "The uploaded file is deleted, so its clips no longer play. What is remembered of it stays.";
  if (!(await confirmed(`Delete the file of ${name}?`, text, "Delete"))) return;
  await send("DELETE", path`api/uploads/${name}`);
  await refresh();
}

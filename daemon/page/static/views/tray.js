// What goes on in the background: this browser's sharing, and uploads.

import { path, send } from "../core/api.js";
import { confirmed, toast } from "../core/dialogs.js";
import { fill, h, refill } from "../core/dom.js";
import { sentence, size } from "../core/format.js";
import { icon } from "../core/icons.js";
import { href } from "../core/route.js";
import { on, refresh, state, streamNamed, titleOf, uploadNamed } from "../core/state.js";
import { button } from "../core/widgets.js";
import { plainCause } from "../core/words.js";
import { shares, stopSharing } from "./sharing.js";
import { sending, unsent } from "./uploading.js";

const WORDS = {
  queued: "Waiting to be sent",
  receiving: "Being sent",
  held: "Waits for you to mask it",
  waiting: "Waiting to be watched",
  replaying: "Watching and listening",
  stopped: "Stopped before its end",
  failed: "Failed",
};

const IN_LINE = ["queued", "waiting"];
const SHOWN_IN_LINE = 2;

/** Of a damaged one that gave a stream, that stream's own notice tells. */
const isOver = (upload) => upload.state === "done" || (upload.damaged && !!streamNamed(upload.name)?.start);

export function tray() {
  const [shared, uploads] = [h("div.stack"), h("div.stack")];
  const meters = new Map();

  let unfinished = [];

  function announce() {
    for (const { name } of unfinished) {
      const upload = uploadNamed(name);
      if (!upload || !isOver(upload)) continue;
      const text = upload.damaged
        ? "The file is damaged. What can be read of it has been watched."
        : "It has been watched to its end. Ask about it.";
      const link = href(upload.damaged ? "streams" : "ask", { stream: name });
      toast(text, { title: titleOf(name), mark: upload.damaged ? "warning" : "upload", href: link });
    }
    unfinished = state.uploads.filter((one) => !isOver(one));
  }

  function draw() {
    announce();
    refill(shared, [...shares.keys()], () => [...shares].map(shareRow));
    const own = [...sending].map(([name, { sent, total }]) => ({
      name,
      state: sent ? "sending" : "queued",
      progress: total && sent / total,
      words: sent ? `Sending ${size(sent)} of ${size(total)}` : null,
    }));
    const refused = [...unsent].map(([name, { error }]) => ({ name, state: "unsent", error }));
    const all = [...refused, ...unfinished.filter((one) => !sending.has(one.name)), ...own];
    const later = all.filter((one) => IN_LINE.includes(one.state)).slice(SHOWN_IN_LINE);
    const rows = all.filter((one) => !later.includes(one));
    const more = later.length > 0 && h("p.muted", `And ${later.length} more in line.`);
    refill(uploads, [later.length, rows.map((row) => [row.name, row.state])], () => [
      rows.map((row) => uploadRow(row, meters)),
      more,
    ]);
    for (const row of rows) {
      const { bar, words } = meters.get(row.name);
      if (row.progress) bar.value = row.progress;
      const share = row.state === "replaying" ? `, ${Math.floor(row.progress * 100)}%` : "";
      fill(words, row.words ?? sentence(row.error ? plainCause(row.error) : WORDS[row.state] + share));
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
      h("a", { href: href("streams", { stream: name }) }, titleOf(name)),
      h("small", `You are sharing your ${kind}`),
    ),
    button("Stop sharing", () => stopSharing(name), { icon: "stop", kind: "small" }),
  );
}

function uploadRow({ name, state: phase, damaged }, meters) {
  const [bar, words] = [h("progress", { "aria-label": `Progress of ${titleOf(name)}` }), h("small")];
  const halted = ["stopped", "failed", "unsent"].includes(phase);
  const local = sending.get(name) ?? unsent.get(name);
  const [title, held] = [local?.title || titleOf(name), phase === "held"];
  const resume = local?.again ?? (() => send("POST", path`api/uploads/${name}/replay`));
  meters.set(name, { bar, words });
  return h(
    `div.card.task.${halted ? "halted" : ""}.${phase}`,
    h("span.emblem", icon(halted ? "warning" : "upload")),
    h(
      "div.grow",
      h("a", { href: !local && href("streams", { stream: name }), dir: "auto" }, title),
      words,
      !halted && !held && !IN_LINE.includes(phase) && bar,
    ),
    held && h("a.button.small.admin", { href: href("watches", { tab: "zones", stream: name }) }, "Draw masks"),
    halted && !damaged && button(local ? "Send again" : "Continue", resume, { kind: "small admin" }),
    phase !== "receiving" &&
      button(`${halted && !local ? "Delete" : "Cancel"} ${title}`, local?.cancel ?? (() => deleteUpload(name)), {
        icon: "close",
        kind: "quiet bare admin",
      }),
  );
}

export async function deleteUpload(name) {
  const rest = uploadNamed(name)?.state === "done" ? "" : ", and the rest of it is not watched";
  const text = `The uploaded file is deleted, so its clips no longer play${rest}. What is remembered of it stays.`;
  if (!(await confirmed(`Delete the file of ${titleOf(name)}?`, text, "Delete"))) return;
  await send("DELETE", path`api/uploads/${name}`);
  await refresh();
}

// Plays the clip of a piece of evidence, from its moment.

import { request, url } from "./api.js";
import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { joined, moment, toSeconds, toTime } from "./format.js";
import { icon } from "./icons.js";
import { streamNamed } from "./state.js";
import { button, loaded } from "./widgets.js";

// The clip of an instant ends with it, and what follows is what one wants to see.
const AT_LEAST_SECONDS = 8;
// With less than this after the moment, the clip plays from its own start.
const WORTH_SEEKING_SECONDS = 1.5;
const STEP_SECONDS = 30;

export function clipFrom(stream, time) {
  const start = toSeconds(time);
  return { stream, time, clip: `api/clips?${new URLSearchParams({ stream, start, end: start + STEP_SECONDS })}` };
}

/** With `lead`, what the clip holds before the moment is played too. */
export function play({ stream, time, text, frame, clip }, { lead = false } = {}) {
  const title = joined(stream, moment(stream, time));
  const caption = text && h("p.caption", text);
  if (!clip) {
    const still = frame && h("img.still", { src: url(frame), alt: "" });
    return dialog(title, [still, caption, h("p.muted", "No clip of this moment is held.")], "player");
  }
  const link = url(clip).searchParams;
  let [start, end] = [+link.get("start"), Math.max(+link.get("end"), toSeconds(time) + AT_LEAST_SECONDS)];
  let skip = lead ? 0 : toSeconds(time) - start;
  let source;
  const closed = new AbortController();
  const stage = h("div.stage");
  const span = h("span.muted");
  const save = h(
    "a.button.quiet.bare",
    { download: `${stream}.mp4`, "aria-label": "Save", title: "Save" },
    icon("download"),
  );

  const load = loaded(stage, async () => {
    // Whole, so that every browser can seek in it.
    const reply = await request(url("api/clips", { stream, start, end }), { signal: closed.signal });
    const content = await reply.blob();
    URL.revokeObjectURL(source);
    save.href = source = URL.createObjectURL(content);
    const video = h("video", { src: source, controls: true, autoplay: true, playsinline: true });
    video.onloadedmetadata = () => {
      stage.classList.toggle("sound", !video.videoWidth);
      if (skip > 0 && video.duration - skip > WORTH_SEEKING_SECONDS) video.currentTime = skip;
      fill(span, `${moment(stream, toTime(start))} – ${moment(stream, toTime(start + video.duration))}`);
      limit();
    };
    return video;
  });

  function step(from, until) {
    [start, end, skip] = [from, until, 0];
    limit();
    return load();
  }
  const first = () => toSeconds(streamNamed(stream)?.start ?? 0);
  const earlier = button("Earlier", () => step(Math.max(first(), start - STEP_SECONDS), start), {
    icon: "left",
    kind: "small",
  });
  const later = button("Later", () => step(end, end + STEP_SECONDS), { icon: "right", kind: "small" });
  function limit() {
    earlier.disabled = start < first() + 1;
    later.disabled = end > toSeconds(streamNamed(stream)?.end ?? 0) - 1;
  }

  limit();
  const box = dialog(title, [stage, caption, h("div.actions", earlier, later, span, h("span.grow"), save)], "player");
  box.addEventListener("close", () => {
    closed.abort();
    URL.revokeObjectURL(source);
  });
}

// Plays the clip of a piece of evidence, from its moment.

import { request, url } from "./api.js";
import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { joined, moment, toSeconds, toTime } from "./format.js";
import { icon } from "./icons.js";
import { saveClip } from "./saving.js";
import { streamNamed, titleOf } from "./state.js";
import { button, loaded, notice } from "./widgets.js";

// The clip of an instant ends with it, and what follows is what one wants to see.
const AT_LEAST_SECONDS = 8;
// With less than this after the moment, the clip plays from its own start.
const WORTH_SEEKING_SECONDS = 1.5;
const STEP_SECONDS = 30;
// A clip that begins this long after its moment began in a gap.
const GAP_SECONDS = 1;

export function clipFrom(stream, time) {
  const start = toSeconds(time);
  return { stream, time, clip: `api/clips?${new URLSearchParams({ stream, start, end: start + STEP_SECONDS })}` };
}

/** With `lead`, what the clip holds before the moment is played too. */
export function play({ stream, time, text, frame, clip }, { lead = false } = {}) {
  const told = (seconds) => moment(stream, toTime(seconds));
  const titled = (seconds) => joined(titleOf(stream), told(seconds));
  const caption = text && h("p.caption", text);
  if (!clip) {
    const still = frame && h("img.still", { src: url(frame), alt: "" });
    const missing = h("p.muted", "No clip of this moment is held.");
    return dialog(titled(toSeconds(time)), [still, caption, missing], "player");
  }
  const link = url(clip).searchParams;
  let sought = toSeconds(time);
  let [start, end] = [+link.get("start"), Math.max(+link.get("end"), sought + AT_LEAST_SECONDS)];
  let source;
  const closed = new AbortController();
  const [stage, gap, span] = [h("div.stage"), h("div", { hidden: true }), h("span.muted")];
  const saved = () => saveClip({ stream, time: toTime(start), duration: end - start });
  const save = button("Save", saved, { icon: "download", kind: "small" });

  const load = loaded(stage, async () => {
    const asked = start;
    // Whole, so that every browser can seek in it.
    const reply = await request(url("api/clips", { stream, start, end }), { signal: closed.signal });
    const content = await reply.blob();
    if (asked !== start) return;
    start = +(reply.headers.get("X-Clip-Start") ?? start);
    gap.hidden = start - sought < GAP_SECONDS;
    fill(gap, notice("warn", `There is no footage of ${told(sought)}. This begins at ${told(start)}.`));
    entitle(gap.hidden ? sought : start);
    URL.revokeObjectURL(source);
    source = URL.createObjectURL(content);
    const video = h("video", { src: source, controls: true, autoplay: true, playsinline: true });
    video.onloadedmetadata = () => {
      const skip = lead ? 0 : sought - start;
      stage.classList.toggle("sound", !video.videoWidth);
      if (skip > 0 && video.duration - skip > WORTH_SEEKING_SECONDS) video.currentTime = skip;
      fill(span, `${told(start)} – ${told(start + video.duration)}`);
      // A clip is cut to two minutes, and "Later" must not pass over the rest.
      if (video.duration > STEP_SECONDS) end = Math.min(end, start + video.duration);
      limit();
    };
    return video;
  });

  function entitle(seconds) {
    box.ariaLabel = box.querySelector("h2").textContent = titled(seconds);
  }

  function step(from, until) {
    [start, end, sought, gap.hidden] = [from, until, from, true];
    fill(span);
    entitle(from);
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
  const actions = h("div.actions", earlier, later, span, h("span.grow"), save);
  const box = dialog(titled(sought), [gap, stage, caption, actions], "player");
  box.addEventListener("close", () => {
    closed.abort();
    URL.revokeObjectURL(source);
  });
}

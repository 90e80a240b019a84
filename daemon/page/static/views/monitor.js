// One stream's picture with boxes and names: the latest of a live one, or any instant of a recording.

import { poll } from "../core/api.js";
import { fill, h, percent, refill } from "../core/dom.js";
import { onChange } from "../core/follow.js";
import { clock, length, moment } from "../core/format.js";
import { picture, scrubber, shapeLayer } from "../core/picture.js";
import { clipFrom, play } from "../core/player.js";
import { on, streamNamed, uploadNamed } from "../core/state.js";
import { button } from "../core/widgets.js";
import { stageName } from "../core/words.js";
import { openEntity } from "./entity.js";

const LIVE_SECONDS = 0.4;
const LATE_SECONDS = 10;
const NO_PICTURE = {
  connecting: ["streams", "Connecting…"],
  down: ["warning", "No picture is coming."],
  paused: ["pause", "Paused."],
};

export function monitor(name, signal, words) {
  const [zones, boxes, foot, lags] = [h("div.layer"), h("div.layer"), h("div.card-foot"), h("span.lags")];
  const shown = picture(name, signal, zones, boxes);
  const total = h("span.time.muted");
  // A recording that is still being taken in shows how far that has got, until the user chooses a time.
  let following = ["held", "waiting", "replaying"].includes(uploadNamed(name)?.state);
  const slider = scrubber(name, (time) => {
    following = false;
    seek(time);
  });

  function seek(time) {
    shown.show(time);
    words.follow(time);
  }

  shown.onview = ({ things, lag, time }) => {
    const stream = streamNamed(name);
    if (!stream) return;
    const names = things.map(called);
    fill(boxes, things.map(box));
    shown.image.alt = `The picture of ${stream.title}${names.length ? `, with ${names.join(", ")}` : ""}`;
    shown.say(...(NO_PICTURE[stream.state] ?? ["sound", "There is no picture."]));
    shown.element.classList.toggle("stale", stream.live && stream.state !== "live");
    const behind = Object.entries(lag).map(([stage, seconds]) =>
      h(`span.${seconds > LATE_SECONDS ? "late" : ""}`, `${stageName(stage)} `, h("b", length(seconds))),
    );
    const when = time && h("span.time", stream.state === "live" ? clock(time) : `Last picture: ${clock(time)}`);
    foot.hidden = stream.live ? !when && !behind.length : !stream.start;
    fill(lags, when, h("span.grow"), behind.length > 0 && [h("span", "Lag"), behind]);
  };

  let known;
  function update() {
    const stream = streamNamed(name);
    if (!stream) return;
    refill(zones, [stream.zones, stream.lines], () => shapeLayer({ zones: stream.zones, lines: stream.lines }));
    const playButton = () =>
      button("Play from here", () => play(clipFrom(name, slider.time())), { icon: "play", kind: "primary bare" });
    refill(foot, stream.live, () => (stream.live ? lags : [playButton(), slider.element, total]));
    if (stream.live) {
      if (stream.state !== known?.state) shown.show();
    } else if (!stream.start) {
      if (!known) shown.show();
    } else if (stream.end !== known?.end) {
      slider.span(stream.start, stream.end);
      fill(total, moment(name, stream.end));
      if (following || !known?.start) seek(slider.move(following ? stream.end : stream.start));
    }
    known = stream;
  }

  on("streams", update, signal);
  onChange(() => known.state !== "live" && shown.show(known.live || !known.start ? null : slider.time()), signal);
  update();
  poll(async () => known.state === "live" && shown.show(), LIVE_SECONDS, signal);
  return { elements: [shown.element, foot], time: () => (known.live || !known.start ? null : slider.time()) };
}

const called = ({ name, label, scenery }) => `${name ?? label}${scenery ? " (scenery)" : ""}`;

function box({ box: [left, top, right, bottom], entity, ...thing }) {
  const place = { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) };
  // A box is drawn anew between a press and its release, so no click would come.
  const onpointerdown = entity && ((event) => event.button === 0 && openEntity(entity));
  const kind = `${thing.scenery ? "scenery" : ""}.${left > 0.55 ? "at-right" : ""}`;
  return h(`div.box.${kind}`, { style: place }, h("span", { onpointerdown }, called(thing)));
}

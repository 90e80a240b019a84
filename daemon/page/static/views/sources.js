// The three ways to give framelore something to watch.

import { send } from "../core/api.js";
import { dialog } from "../core/dialogs.js";
import { h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { go } from "../core/route.js";
import { refresh } from "../core/state.js";
import { button, check, field, form } from "../core/widgets.js";
import { titleInput, urlInput } from "./managing/editing.js";
import { share } from "./sharing.js";
import { upload } from "./uploading.js";

export function firstRun() {
  const welcome = h(
    "div.welcome",
    h("h1", "Give your video a memory"),
    h(
      "p",
      "framelore watches and listens, and then answers questions with the clip to show for it. Choose something to start with.",
    ),
  );
  return [welcome, sources(() => {})];
}

export function addStream() {
  const box = dialog(
    "Add a stream",
    sources(() => box.close()),
    "wide",
  );
}

function sources(done) {
  async function open(name) {
    await refresh();
    done();
    go("streams", { stream: name });
  }
  return h("div.sources", byAddress(open), byUpload(done), bySharing(open));
}

const card = (name, title, text, ...body) =>
  h("section.card.source", h("span.emblem", icon(name)), h("h2", title), h("p.muted", text), body);

function byAddress(open) {
  async function submit({ url, title }) {
    const made = await send("POST", "api/streams", { url: url.trim(), ...(title.trim() && { title }) });
    await open(made.name);
  }
  const address = urlInput({ required: true, placeholder: "rtsp://camera.local/stream" });
  const name = titleInput({ placeholder: "Optional, such as Front door" });
  return card(
    "link",
    "Paste a URL",
    "A camera or a broadcast: RTSP, HLS, RTMP, SRT or WHEP.",
    form(".stack", submit, field("URL", address), field("Name", name), button("Connect", null, { kind: "primary" })),
  );
}

function byUpload(done) {
  const hold = check("Let me mask parts of it first");
  function take(files) {
    for (const file of files) upload(file, hold.querySelector("input").checked);
    input.value = "";
    done();
  }
  const input = h("input.unseen", {
    type: "file",
    multiple: true,
    accept: "video/*,audio/*,.mkv,.ts,.mts,.flv,.mxf",
    onchange: () => take([...input.files]),
  });
  const hover = (over) => (event) => {
    event.preventDefault();
    target.classList.toggle("over", over);
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
  const target = h(
    "label.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    input,
    h("strong", "Choose a file"),
    h("span.muted", "or drop it here"),
  );
  return card("upload", "Upload a recording", "Video or sound. Once it is sent, you can close this tab.", hold, target);
}

function bySharing(open) {
  const devices = navigator.mediaDevices;
  const submit = async (_, kind) => open(await share(kind));
  const choices = form(
    ".stack",
    submit,
    button("Share camera", null, { icon: "camera", value: "camera", disabled: !devices }),
    button("Share screen", null, { icon: "screen", value: "screen", disabled: !devices?.getDisplayMedia }),
  );
  const text = devices
    ? "With its sound, for as long as this tab stays open."
    : "A browser allows this only over HTTPS, or on localhost.";
  return card("camera", "Share from this browser", text, choices);
}

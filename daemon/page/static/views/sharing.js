// Publishes this browser's camera or screen by WHIP. It goes on while other views are shown.

import { all, path, request, sleep, url } from "../core/api.js";
import { toast } from "../core/dialogs.js";
import { freeName, state, tell } from "../core/state.js";

const RETRIES = 5;
const RETRY_SECONDS = 3;
const REFUSALS = {
  NotAllowedError: "The browser was not allowed to share it. Check this site's permissions.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera can't be started. Another program may be using it.",
};

/** By stream: {kind, media, peer, session}. */
export const shares = new Map();

addEventListener("pagehide", () => [...shares.keys()].forEach(stopSharing));
// The daemon hangs up by itself when a login ends.
addEventListener("leave", () => {
  shares.forEach(release);
  shares.clear();
});
addEventListener("beforeunload", (event) => shares.size && event.preventDefault());

/** Returns the stream's name. With `again`, it goes on with that stream. */
export async function share(kind, again) {
  const media = await capture(kind).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? error.message);
  });
  const name = again ?? freeName(kind);
  const one = { kind, media };
  try {
    await publish(name, one);
  } catch (error) {
    release(one);
    throw error;
  }
  shares.set(name, one);
  localStorage.setItem(`framelore.shared.${name}`, kind);
  // The browser's own "stop sharing", or a camera that was unplugged.
  media.getVideoTracks()[0].onended = () => stopSharing(name);
  tell("tray");
  return name;
}

/** What this browser last shared as that stream, if anything. */
export const sharedAs = (name) => state.role === "admin" && localStorage.getItem(`framelore.shared.${name}`);

export function stopSharing(name) {
  const one = shares.get(name);
  if (!shares.delete(name)) return;
  fetch(one.session, { method: "DELETE", keepalive: true }).catch(() => {});
  release(one);
  tell("tray");
}

async function capture(kind) {
  const devices = navigator.mediaDevices;
  if (kind === "screen") return devices.getDisplayMedia({ video: { frameRate: 10 }, audio: true });
  const audio = (await devices.enumerateDevices()).some((device) => device.kind === "audioinput");
  return devices.getUserMedia({ video: { width: 1280, frameRate: 15 }, audio });
}

function release({ media, peer }) {
  peer?.close();
  for (const track of media.getTracks()) track.stop();
}

async function publish(name, one) {
  one.peer?.close();
  const peer = (one.peer = new RTCPeerConnection());
  for (const track of one.media.getTracks()) peer.addTransceiver(track, { direction: "sendonly" });
  await peer.setLocalDescription();
  const offer = { method: "POST", headers: { "Content-Type": "application/sdp" }, body: peer.localDescription.sdp };
  const reply = await request(url(path`whip/${name}`), offer);
  // A proxy may have put its prefix into the header, or not.
  one.session = url(path`whip/${name}/${reply.headers.get("Location").split("/").pop()}`);
  await peer.setRemoteDescription({ type: "answer", sdp: await reply.text() });
  const transport = peer.getSenders()[0].transport;
  const check = () => {
    if (one.peer !== peer || !(peer.connectionState === "failed" || transport.state === "closed")) return;
    one.peer = peer.close();
    republish(name, one);
  };
  peer.onconnectionstatechange = transport.onstatechange = () => {
    if (peer.connectionState === "connected") one.tries = 0;
    check();
  };
}

/** The daemon hangs up when it restarts, and when the stream's masks change. */
async function republish(name, one) {
  let cause = "No media gets through. A firewall may be blocking UDP.";
  while ((one.tries = (one.tries ?? 0) + 1) <= RETRIES) {
    await sleep(RETRY_SECONDS);
    if (shares.get(name) !== one) return;
    try {
      // Publishing would bring back a stream that someone has removed.
      const streams = await all("api/streams");
      if (streams.some((stream) => stream.name === name && stream.added)) return await publish(name, one);
      cause = "The stream was removed.";
      break;
    } catch (error) {
      cause = error.message;
    }
  }
  stopSharing(name);
  toast(cause, { title: `Sharing ${name} has stopped`, bad: true });
}

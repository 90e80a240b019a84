// The one WebSocket: events and alerts come by it, and a question's steps as they are taken.

import { leave, send, url } from "./api.js";
import { tell } from "./state.js";

const RETRY_SECONDS = 3;
const LOGIN_ENDED = 1008;
const open = new Map();
let socket;
let count = 0;

export function connect() {
  const address = url("ws");
  address.protocol = address.protocol.replace("http", "ws");
  socket = new WebSocket(address);
  socket.onopen = () => socket.send(JSON.stringify({ type: "subscribe" }));
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "progress") open.get(message.id)?.onStep(message);
    else if (message.type === "answer") open.get(message.id)?.resolve(message);
    else tell(message.type, message);
  };
  socket.onclose = ({ code }) => {
    if (code === LOGIN_ENDED) return leave();
    for (const { reject } of open.values()) reject(new Error("The connection was lost before the answer came."));
    setTimeout(connect, RETRY_SECONDS * 1000);
  };
}

export function ask(question, onStep, signal) {
  // A proxy may not pass WebSockets on. The answer then comes without its steps ahead of it.
  if (socket.readyState !== WebSocket.OPEN) return send("POST", "api/ask", question, signal);
  const id = `page-${++count}`;
  return new Promise((resolve, reject) => {
    open.set(id, { resolve, reject, onStep });
    socket.send(JSON.stringify({ ...question, id, progress: true }));
    signal.addEventListener("abort", () => {
      socket.send(JSON.stringify({ type: "cancel", id }));
      reject(signal.reason);
    });
  }).finally(() => open.delete(id));
}

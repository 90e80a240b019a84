// Line drawings on a grid of 24.

import { h } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const CAMERA = "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2M16 10.5 21 8v8l-5-2.5";
const PATHS = {
  review: "M4 13l2.5-8h11l2.5 8v5a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2zM4 13h4.5l1.5 3h4l1.5-3H20",
  seen: `${ring(12, 12, 9)}M8 12.5l3 3 5-6`,
  unseen: ring(12, 12, 9),
  streams: CAMERA,
  camera: CAMERA,
  ask: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3M8 9h8M8 12.5h5",
  timeline: `${ring(12, 12, 9)}M12 7v5l3.5 2`,
  entities: `${ring(9, 8, 3.5)}M3 20a6 6 0 0 1 12 0M16 4.8a3.5 3.5 0 0 1 0 6.4M18 14.8a6 6 0 0 1 3 5.2`,
  watches: "M6 10a6 6 0 0 1 12 0v4l2 3H4l2-3zM10 20.5h4",
  graph: `${ring(6, 7, 2.5)}${ring(18, 6, 2.5)}${ring(13, 18, 2.5)}M8.5 6.8l7-.6M7.4 9.2l4.2 6.6M17 8.4l-3 7.2`,
  link: "M9.5 14.5l5-5M11 6.5l1.5-1.5a4.6 4.6 0 0 1 6.5 6.5L17.5 13M13 17.5 11.5 19A4.6 4.6 0 0 1 5 12.5L6.5 11",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3",
  screen: "M5 4h14a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M8 20h8M12 16v4",
  picture: `M5 4h14a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M3 17l5-5 8 8${ring(16, 9, 1.5)}`,
  sound: "M4 10v4M8 7v10M12 4v16M16 8v8M20 11v2",
  zone: "M5 7l10-3 5 8-4 8-12-3z",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  play: "M8 5.5v13l11-6.5z",
  pause: "M9 5v14M15 5v14",
  stop: "M7 7h10v10H7z",
  add: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  up: "M12 19V5M6 11l6-6 6 6",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  forget: "M9 20h11M9 20l-5-5L14 5l6 6-9 9M9 10l6 6",
  again: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.1",
  home: "M4 11l8-7 8 7M6 9.5V20h4v-5h4v5h4V9.5",
  shield: "M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6z",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  auto: `${ring(12, 12, 8.5)}M12 3.5v17M12 9l4-4M12 14l7-7M12 19l8.3-8.3`,
  light: `${ring(12, 12, 4)}M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1 1M17.4 17.4l1 1M5.6 18.4l1-1M17.4 6.6l1-1`,
  dark: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));

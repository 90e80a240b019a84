// Times, lengths and counts in words. A recording's times are offsets, unless it is live or dated.

import { streamNamed } from "./state.js";

const two = (number) => String(number).padStart(2, "0");

export const toSeconds = (time) => new Date(time).getTime() / 1000;
export const toTime = (seconds) => new Date(Math.round(seconds * 1000)).toISOString();

export function offset(seconds) {
  const whole = Math.max(0, Math.floor(seconds + 0.001));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export function clock(time, timeStyle = "medium") {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? "" : `${dateOf(date)}, `) + date.toLocaleTimeString([], { timeStyle });
}

export function dateOf(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { year, month: "short", day: "numeric" });
}

export function moment(name, time) {
  const stream = streamNamed(name);
  const byOffset = stream?.start && !stream.live && !stream.dated;
  return byOffset ? offset(toSeconds(time) - toSeconds(stream.start)) : clock(time);
}

/** Two moments. A date that they share is told once. */
export function between(name, start, end) {
  const [from, until] = [moment(name, start), moment(name, end)];
  const date = `${dateOf(start)}, `;
  return `${from} – ${from.startsWith(date) ? until.replace(date, "") : until}`;
}

export function length(seconds) {
  if (seconds < 90) return `${seconds < 10 ? +seconds.toFixed(1) : Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${two(minutes % 60)} min`;
}

export function size(bytes) {
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
export const times = (count) => ["never", "once", "twice"][count] ?? `${count} times`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** As a date input has it, in this browser's time zone. */
export const dayOf = (date) => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;

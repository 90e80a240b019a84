// The daemon's own terms, in the words of those who use the page.

const GAPS = {
  offline: "the stream was offline",
  paused: "the stream was paused",
  shed: "the machine could not keep up",
  failed: "it could not be analysed",
  expired: "the footage had expired",
  forgotten: "it was forgotten",
  waiting: "it is yet to be analysed",
  other_track: "another sound track was not listened to",
  subtitles_only: "there were only subtitles",
  moving_camera: "the camera moved, or the film is edited",
  no_background: "no background was kept",
};
const STAGES = { key_frames: "search", memory: "summaries" };
const METHODS = {
  compute: "Worked out from what was tracked and heard",
  now: "Worked out from what is in view",
  agent: "Answered by the connected model",
  recall: "Found in the memory",
  explore: "Found by looking at frames",
  sweep: "Found by going through every scene",
};

const spaced = (term) => term.replaceAll("_", " ");
export const gapReason = (reason) => GAPS[reason] ?? spaced(reason);
export const stageName = (stage) => STAGES[stage] ?? spaced(stage);
export const methodName = (method) => METHODS[method] ?? "Found in the memory";

/** The key that a cause begins with, such as "streams.door.url: " or "zones.back yard.0: ". */
const KEY = /(?<=^|; )(?:body\.)?(?:[a-z_]+|(?:streams|zones|lines|masks|served)\.[^:;]+): /g;
/** A command, a flag, a variable or a key of the settings file, none of which can be given here. */
const ELSEWHERE = /`|(?<!\S)--[a-z]|FRAMELORE_|\b(?:ca_file|record_url|context_tokens|max_bytes)\b|\bin headers\b/;

/** A cause is written for the command line and the settings file too. This keeps what holds on the page. */
export function plainCause(text) {
  const [first, ...rest] = text.replace(KEY, "").split(/(?<=\.) (?=[A-Z`])/);
  const told = [first, ...rest.filter((one) => !ELSEWHERE.test(one))].join(" ");
  return (text.startsWith(first) ? told : told.charAt(0).toUpperCase() + told.slice(1)).replace(/(?<![.?!”)])$/, ".");
}

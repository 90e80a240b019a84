// Begins the replay of an upload that waits for its masks, or has one watched again.

import { path, request, url } from "../../core/api.js";
import { confirmed } from "../../core/dialogs.js";
import { go } from "../../core/route.js";
import { refresh, titleOf } from "../../core/state.js";

async function replay(name, params) {
  await request(url(path`api/uploads/${name}/replay`, params), { method: "POST" });
  await refresh();
  go("streams", { stream: name });
}

export const startWatching = (name) => replay(name);

export async function watchAgain(name) {
  const text =
    "What is remembered of it goes, with the names and corrections that you gave there. It is then watched anew, " +
    "with today's masks. What you had it forget stays forgotten.";
  if (await confirmed(`Watch ${titleOf(name)} again?`, text, "Watch again")) await replay(name, { again: true });
}

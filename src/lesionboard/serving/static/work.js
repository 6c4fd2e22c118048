// Running one piece of work of each kind at a time, with a sign of it and of any failure.
import { $, say } from "./dom.js";
import { Refusal } from "./service.js";

const running = new Map(); // by kind

function showProgress() {
  $("status").textContent = [...running.values()].at(-1)?.words ?? "";
  $("classify").ariaDisabled = running.has("answer");
}

export const isRunning = (kind) => running.has(kind);

export function cancel(...kinds) {
  for (const kind of kinds) {
    running.get(kind)?.controller.abort();
    running.delete(kind);
  }
  showProgress();
}

// Earlier work of the same kind is cancelled, so that a late reply is never shown for another case.
export async function work(kind, words, action) {
  cancel(kind);
  const controller = new AbortController();
  running.set(kind, { controller, words });
  showProgress();
  try {
    await action(controller.signal);
  } catch (error) {
    if (controller.signal.aborted) return;
    if (!(error instanceof Refusal)) reportError(error);
    say("error", error instanceof Refusal ? error.message : "Something went wrong on this page. Load it again.");
  } finally {
    if (!controller.signal.aborted) running.delete(kind);
    showProgress();
  }
}

// The line to the console: its latest view, and the one action whose fate is not yet known.
import { request } from "./parts.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;
const PATIENCE_MS = 2000; // After this, an action with no answer is warned of and chased.
const OFFLINE = "No answer from the console. Nothing recorded is lost. Trying again…";
const NOT_DONE = "That got no answer, and was not done.";
const RESTARTED = "That got no answer, and the console has restarted. See whether it was done.";

export const link = { view: null, receivedAt: 0, offline: null, pending: null };
let changed = () => {};

// `onChange` is called with the view before, whenever anything in `link` may have changed.
export function connect(onChange) {
  changed = onChange;
  poll();
}

// Resolves to null once the action is done, or else to why it was not. A file is sent as it is.
export function act(name, { file, ...fields } = {}, turn = link.view.turn) {
  const tap = { turn, id: crypto.getRandomValues(new Uint32Array(2)).join("-") };
  const body = file ?? JSON.stringify({ ...tap, ...fields });
  // A photo or a video takes as long as it takes.
  const isLarge = Boolean(file || fields.photo);
  const path = file ? `${name}?${new URLSearchParams(tap)}` : name;
  const options = { method: file ? "PUT" : "POST", body, timeoutMs: file ? 0 : isLarge ? 6e4 : TIMEOUT_MS };
  return new Promise((resolve) => {
    link.pending?.resolve(""); // Only Stop can overtake another action.
    const action = { name, tap, sitting: link.view.sitting, overdue: false, resolve };
    action.send = async () => {
      const answer = await ask(path, options);
      if (answer?.view) take(answer.view);
      if (answer) finish(action, answer.error);
      else chase(action);
    };
    link.pending = action;
    if (!isLarge) setTimeout(() => chase(action), PATIENCE_MS);
    changed(link.view);
    action.send();
  });
}

async function ask(path, options) {
  return request(path, options).then((response) => response.json()).catch(() => null);
}

async function poll() {
  const answer = await ask("view", { timeoutMs: TIMEOUT_MS });
  link.offline = answer?.view ? null : (answer?.error ?? OFFLINE);
  setTimeout(poll, POLL_MS);
  const action = link.pending;
  if (!answer?.view) changed(link.view);
  else take(answer.view);
  if (action?.overdue && action === link.pending) pursue(action);
}

function take(view) {
  const before = link.view;
  // One that a later view has overtaken would bring back the trial before.
  if (view.sitting === before?.sitting && view.serial < before.serial) return;
  Object.assign(link, { view, receivedAt: performance.now(), offline: null });
  changed(before);
  const action = link.pending;
  if (!action) return;
  if (view.done.includes(action.tap.id)) finish(action, null);
  else if (view.sitting !== action.sitting) finish(action, RESTARTED);
  else if (action.overdue && action.name !== "stop" && view.turn !== action.tap.turn) finish(action, NOT_DONE);
}

function chase(action) {
  if (action !== link.pending || action.overdue) return;
  action.overdue = true;
  changed(link.view);
}

// Stop is sent until it arrives. Anything else is called off, so that it cannot arrive unlooked for.
async function pursue(action) {
  if (action.name === "stop") return action.send();
  if (link.offline) return;
  const answer = await ask("cancel", { method: "POST", body: JSON.stringify(action.tap), timeoutMs: TIMEOUT_MS });
  if (answer?.view) take(answer.view);
}

function finish(action, error) {
  if (action !== link.pending) return;
  link.pending = null;
  action.resolve(error);
  changed(link.view);
}

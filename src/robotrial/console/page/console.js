// Actions and their answers. The server decides everything; the page only shows its view.
import { encodePhoto } from "./photo.js";
import { $, choices, render, renderClock, show } from "./render.js";

const POLL_MS = 1000;
const POLL_TIMEOUT_MS = 4000;
const SETTLE_MS = 600; // The buttons rest this long after a change, which swallows a double tap.
const OFFLINE = "No answer from the console. Nothing recorded is lost. Trying again…";

let view = null;
let receivedAt = 0;
let busy = null; // The action that awaits its answer.
let answered = 0;
let settling = null;
let excluding = false;
let audio = null;
let rung = false;

async function request(path, options) {
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${location.hash.slice(1)}`,
  };
  return (await fetch(`api/${path}`, { headers, ...options })).json();
}

async function poll() {
  const before = answered;
  const signal = AbortSignal.timeout(POLL_TIMEOUT_MS);
  const answer = await request("view", { signal }).catch(() => ({ error: OFFLINE }));
  // An answer that an action's has overtaken would bring back the trial before.
  if (answered === before) {
    // If the answer to a start is lost, the page must still come to show Stop.
    if (busy?.name === "start" && answer.view && answer.view.turn !== view.turn) busy = null;
    if (!busy) show("offline", answer.error);
    if (!busy && answer.view) take(answer.view);
  }
  setTimeout(poll, POLL_MS);
}

async function act(name, fields = async () => ({})) {
  const action = (busy = { name });
  const chosenAt = { turn: view.turn, code: view.current?.code };
  paint();
  let answer;
  try {
    const body = JSON.stringify({ ...chosenAt, ...(await fields()) });
    // A start may have checkpoints to hash. Anything else that takes long has been lost.
    const signal = name === "start" ? null : AbortSignal.timeout(body.length > 1e4 ? 6e4 : 8e3);
    answer = await request(name, { method: "POST", body, signal });
  } catch (error) {
    const lost = "That got no answer. When the console is back, see whether it was recorded.";
    answer = { error: error instanceof RangeError ? error.message : lost };
  }
  if (busy !== action) return;
  busy = null;
  answered += 1;
  if (answer.view) take(answer.view);
  show($("sheet").open ? "refusal" : "error", answer.error);
  paint();
}

function take(next) {
  const before = view;
  view = next;
  receivedAt = performance.now();
  const moved = next.phase !== before?.phase || next.current?.code !== before?.current?.code;
  if (moved) {
    clearTimeout(settling);
    settling = setTimeout(() => ((settling = null), paint()), SETTLE_MS);
    if (next.current?.code !== before?.current?.code || next.phase !== "stopped") $("sheet").close();
    if (next.phase === "confirm") choices("statements", "checkbox", next.rules.statements);
    if (next.phase === "running") navigator.wakeLock?.request().catch(() => {});
  }
  if (next.turn !== before?.turn) show("error", null);
  paint();
}

function paint() {
  render(view, { busy: busy?.name, settling: settling !== null, note: draft() });
  tick();
}

function tick() {
  if (!view?.current) return;
  const running = view.phase === "running";
  const since = running ? (performance.now() - receivedAt) / 1000 : 0;
  const over = renderClock(view, view.current.seconds === null ? null : view.current.seconds + since);
  if (over && running && !rung) ring();
  rung = over;
}

// The operator is watching the robot, not the page.
function ring() {
  navigator.vibrate?.([300, 100, 300]);
  if (!audio) return;
  const tone = new OscillatorNode(audio, { frequency: 880 });
  const volume = new GainNode(audio, { gain: 0.2 });
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.5);
}

function draft() {
  return view.current ? (sessionStorage.getItem(view.current.code) ?? view.current.note ?? "") : "";
}

function start() {
  audio ??= new AudioContext(); // Browsers allow sound only after a tap.
  act("start");
}

function openSheet(exclusion) {
  excluding = exclusion;
  const { code } = view.current;
  $("form").reset();
  choices("reasons", "radio", exclusion ? view.rules.exclusions : []);
  $("exclusion").hidden = $("camera").hidden = $("back").hidden = !exclusion;
  show("heading", exclusion ? `Exclude ${code}` : `Note on ${code}`);
  show("prompt", exclusion ? "What happened?" : "It is recorded with the outcome.");
  show("submit", exclusion ? "Exclude" : "Done");
  show("refusal", null);
  $("note").required = exclusion;
  $("note").value = draft();
  $("sheet").showModal();
}

const ticked = (id) => [...$(id).querySelectorAll(":checked")].map((input) => input.value);
const judge = (status) => act("judge", async () => ({ status, note: draft() }));
const buttons = {
  confirm: () => act("confirm", async () => ({ statements: ticked("statements") })),
  start,
  again: start,
  stop: () => act("stop"),
  zero: () => act("zero"),
  undo: () => act("undo"),
  success: () => judge("success"),
  failure: () => judge("failure"),
  annotate: () => openSheet(false),
  back: () => $("sheet").close(),
  exclude: async () => {
    const { code } = view.current;
    if (view.phase === "running") await act("stop");
    if (view.phase === "stopped" && view.current.code === code) openSheet(true);
  },
};
for (const [id, press] of Object.entries(buttons)) {
  $(id).addEventListener("click", () => {
    $(id).blur(); // Or the space bar would press it again.
    press();
  });
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!excluding) return $("sheet").close();
  act("judge", async () => ({
    status: "excluded",
    reason: ticked("reasons")[0],
    note: $("note").value,
    photo: await encodePhoto($("photo").files[0]),
  }));
});
$("note").addEventListener("input", () => {
  sessionStorage.setItem(view.current.code, $("note").value);
  paint();
});
$("statements").addEventListener("change", paint);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("sheet").open) return;
  if (event.key === " " && event.target.matches("button, input:not([hidden] *)")) return;
  const keyed = [...document.querySelectorAll("[data-key]")];
  const button = keyed.find((b) => b.dataset.key === event.key.toLowerCase() && !b.hidden);
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});

setInterval(tick, 50);
poll();

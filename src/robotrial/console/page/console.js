// The operator's buttons and keys. The server decides everything; the page only shows its view.
import { isOpen, openForm, renderForm } from "./forms.js";
import { act, connect, link } from "./link.js";
import { $, SETTLE_MS, choices, display, keyedButton, pickStage, renderRules, request, show, ticked } from "./parts.js";
import { render, renderClock } from "./render.js";

let settling = null;
let audio = null;
let rung = false;

function update(before) {
  const { view } = link;
  if (!view) return show("warning", link.offline);
  if (view.sitting !== before?.sitting) renderRules(view.rules);
  if (view.state === "confirm" && view.turn !== before?.turn) {
    choices("statements", "checkbox", view.rules.statements.map((text) => [text, text]));
  }
  const isNewStart = view.current?.start !== before?.current?.start;
  if (isNewStart) showScene(view.current);
  if (isNewStart || view.state !== before?.state) {
    settle();
    show("error", null);
    document.querySelector("main").scrollTop = 0;
    if (view.state === "running") navigator.wakeLock?.request().catch(() => {});
  }
  paint();
}

function paint() {
  render(link, settling !== null);
  renderForm();
  tick();
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => ((settling = null), paint()), SETTLE_MS);
}

async function showScene(current) {
  if (!current?.has_scene) return display($("robot"), null);
  const film = await request("scene").then((response) => response.blob()).catch(() => null);
  if (link.view.current?.start === current.start) display($("robot"), film);
}

function tick() {
  const { view, pending, receivedAt } = link;
  if (!view?.current) return;
  const running = view.state === "running";
  const since = running ? (performance.now() - receivedAt) / 1000 : 0;
  const unstarted = view.state === "ready" && !pending ? 0 : null;
  const over = renderClock(view.rules, view.current.seconds === null ? unstarted : view.current.seconds + since);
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

async function send(name, fields, turn) {
  show("error", null);
  const error = await act(name, fields, turn);
  if (error) show("error", error);
}

function start() {
  audio ??= new AudioContext(); // Browsers allow sound only after a tap.
  settle(); // Stop takes this button's place.
  send("start");
}

// A form covers Stop, so the robot is stopped first.
async function stopAndOpen(id, action) {
  const { start } = link.view.current;
  if (link.view.state === "running") await send("stop");
  const { state, current, actions } = link.view;
  if (state !== "running" && current?.start === start && actions.includes(action)) openForm(id);
  else if ($("error").hidden && !link.pending) show("error", "That cannot be done now.");
}

const judge = (status) => send("judge", { status, code: link.view.current.code });
const isGraded = ({ stages, failure_modes }) => stages.length + failure_modes.length > 0;
const buttons = {
  confirm: () => send("confirm", { statements: ticked("statements") }),
  start,
  again: start,
  stop: () => send("stop"),
  halt: () => send("stop"),
  zero: () => send("zero"),
  undo: () => send("undo"),
  success: () => judge("success"),
  failure: () => (isGraded(link.view.rules) ? stopAndOpen("grades", "judge") : judge("failure")),
  exclude: () => stopAndOpen("exclusion", "exclude"),
  annotate: () => openForm("remark"),
  attach: () => {
    // Choosing a file takes a while, and it must go with the trial for which it was chosen.
    $("recording").dataset.turn = link.view.turn;
    $("recording").click();
  },
};
for (const [id, press] of Object.entries(buttons)) $(id).addEventListener("click", press);

$("recording").addEventListener("change", ({ target }) => {
  if (target.files.length) send("recording", { file: target.files[0] }, target.dataset.turn);
  target.value = "";
});
$("counters").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const count = new Map(link.view.current.counts).get(target.name);
  send("count", { name: target.name, value: count + Number(target.value) });
});
$("statements").addEventListener("change", paint);
$("sheet").addEventListener("close", () => {
  document.activeElement.blur();
  settle();
  paint();
});

// During a trial the space bar starts and stops, and never presses the button that has the focus.
const isSpaceTaken = ({ key }) => key === " " && !$("sheet").open && link.view?.current;
document.addEventListener("keyup", (event) => isSpaceTaken(event) && event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (isOpen("grades")) pickStage(event.key);
  if ($("sheet").open) return;
  const button = keyedButton(event);
  if (button || isSpaceTaken(event)) event.preventDefault();
  if (!event.repeat) button?.click();
});

setInterval(tick, 100);
connect(update);

// The second judge's page: one recording at a time, and the rubric to judge it by.
import { $, SETTLE_MS, display, element, keyedButton, pickStage, renderRules, request, show, stageChoices, ticked } from "./parts.js";

const TIMEOUT_MS = 30_000; // The console hashes the recording again before it takes an answer.
const LOST = "That got no answer. Reload the page to see where the review stands.";

let view = null;
let film = null; // The current recording, once it has arrived.
let busy = true;
let failing = false; // Failure has been pressed, and the stage is still to be chosen.

async function ask(path, fields) {
  busy = true;
  if (view) paint();
  const options = fields && { method: "POST", body: JSON.stringify({ turn: view.turn, ...fields }) };
  const answer = await request(path, { timeoutMs: TIMEOUT_MS, ...options })
    .then((response) => response.json())
    .catch(() => ({ error: LOST }));
  document.querySelector("footer").hidden = false;
  show("error", answer.error);
  if (answer.view && answer.view.turn !== view?.turn) await take(answer.view);
  if (view) setTimeout(() => ((busy = false), paint()), SETTLE_MS);
}

async function take(next) {
  [view, film, failing] = [next, null, false];
  renderRules(view.rules);
  stageChoices(view.rules);
  play();
  paint();
  if (view.state === "done") return;
  try {
    const response = await request(`recording?turn=${view.turn}`);
    if (response.ok) film = await response.blob();
    else show("error", (await response.json()).error);
  } catch {
    show("error", LOST);
  }
  play();
}

function play() {
  for (const old of $("screen").children) URL.revokeObjectURL(old.src ?? old.href);
  $("screen").replaceChildren();
  if (!film) return;
  const media = film.type === "image/gif"
    ? element("img", { alt: "The recording" })
    : element("video", { controls: true, autoplay: true, muted: true, playsInline: true });
  media.addEventListener("error", () => {
    const download = `recording.${film.type.split("/")[1]}`;
    const text = "This browser cannot play the recording. Save it, and watch it in a video player.";
    media.replaceWith(element("a", { href: media.src, download }, text));
  });
  display(media, film);
  $("screen").append(media);
  document.querySelector("main").scrollTop = 0;
}

function paint() {
  const judging = view.state === "judging";
  document.body.dataset.state = view.state;
  Object.assign($("progress"), { max: view.recordings, value: view.done });
  show("count", `${view.done} of ${view.recordings} are judged`);
  show("command", view.report_command);
  show("hint", failing ? "Choose the last stage, and press Failure again." : view.last && `Your last answer: ${view.last}.`);
  $("finished").hidden = judging;
  $("reached").hidden = !failing;
  for (const id of ["again", "unclear", "failure", "success"]) {
    $(id).hidden = !judging;
    $(id).disabled = busy || !film;
  }
  $("undo").disabled = busy || !view.last;
}

function fail() {
  const [stages] = ticked("reached").map(Number);
  if (stages !== undefined || !view.rules.stages.length) return ask("judge", { status: "failure", stages });
  failing = true;
  paint();
  $("reached").scrollIntoView({ block: "nearest" });
}

const buttons = {
  again: play,
  undo: () => ask("back", {}),
  unclear: () => ask("judge", { status: "unclear" }),
  success: () => ask("judge", { status: "success" }),
  failure: fail,
};
for (const [id, press] of Object.entries(buttons)) {
  $(id).addEventListener("click", () => {
    $(id).blur(); // Or the space bar, meant for the video, would press it again.
    press();
  });
}
document.addEventListener("keydown", (event) => {
  if (failing) pickStage(event.key);
  if (!event.repeat) keyedButton(event)?.click();
});

ask("view");

// The view, put on the page. Text goes in as text, never as markup.
import { drawRobot } from "./robot.js";

const TROUBLE = {
  "not started": "The launch command could not be started, so the robot never ran. " +
    "Someone who may know the conditions can read why in .robotrial/console.log.",
  crashed: "The launch command ended with an error. If that cut the trial short, " +
    "exclude it, or set it up and run it again. If not, add a note and judge it.",
  interrupted: "The console went down during this trial. " +
    "Judge it if you saw it end. If not, exclude it, or set it up and run it again.",
};

export const $ = (id) => document.getElementById(id);

export function show(id, text) {
  const wanted = text ?? "";
  // Writing the same text again would make a screen reader repeat it.
  if ($(id).textContent !== wanted) $(id).textContent = wanted;
  $(id).hidden = !wanted;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function choices(id, type, texts) {
  const input = (value) => element("input", { type, value, name: id, required: true });
  $(id).replaceChildren(...texts.map((text) => element("label", {}, input(text), text)));
}

export function render(view, page) {
  const { phase, rules, progress, current } = view;
  const atTrial = current !== null && phase !== "confirm";
  document.body.dataset.phase = phase;
  document.querySelector("footer").hidden = $("rules").hidden = false;
  $("rehearsal").hidden = !rules.rehearsal;
  $("sitting").hidden = phase !== "confirm";
  $("ask").hidden = !rules.statements.length;
  $("finished").hidden = phase !== "done";
  $("trial").hidden = $("clock").hidden = !atTrial;
  $("robot").hidden = !(atTrial && current.scene);
  Object.assign($("progress"), { max: progress.trials, value: progress.done });
  show("count", `${progress.done} of ${progress.trials} done`);
  show("block", current && `Block ${current.block}`);
  show("version", `Rubric, version ${rules.rubric_version}`);
  show("rubric", rules.rubric);
  show("notice", phase === "confirm" ? null : notice(view));
  show("consequence", "Only for these reasons. Whatever the policy does is an outcome. " +
    `The trial is ${rules.replace_excluded ? "then" : "not"} run again.`);
  if (current) renderTrial(current);
  renderButtons(view, page);
}

function renderTrial(current) {
  show("code", current.code);
  show("placement", String(current.placement));
  show("description", current.description);
  const chip = ({ name, level, changed }) =>
    element("li", { className: changed ? "changed" : "" }, `${name}: ${level}`);
  $("nuisances").replaceChildren(...current.nuisances.map(chip));
}

function notice({ phase, current, stopping }) {
  if (stopping) return "The robot is still stopping. Keep clear.";
  if (!current) return null;
  if (current.trouble) return TROUBLE[current.trouble];
  if (current.reopened) return "The judgement is withdrawn. Judge what the robot did.";
  if (phase !== "ready") return null;
  const changes = current.nuisances.filter((n) => n.changed).map((n) => `${n.name} to ${n.level}`);
  if (changes.length) return `Before you start, change ${changes.join(" and ")}.`;
  return current.replacement ? "This replaces the excluded trial. Set the placement up again." : null;
}

function renderButtons({ phase, rules, current, last, stopping }, { busy, settling, note }) {
  const judging = phase === "running" || phase === "stopped";
  const between = phase === "ready" || phase === "done";
  const ran = current?.trouble !== "not started";
  // Whether each is shown, and whether it can be pressed.
  const states = {
    confirm: [phase === "confirm", !$("statements").querySelector("input:not(:checked)")],
    start: [phase === "ready", !stopping],
    again: [phase === "stopped" && current.repeatable, !stopping],
    stop: [phase === "running", true],
    zero: [phase === "running", true],
    success: [judging, ran],
    failure: [judging, ran],
    exclude: [judging && rules.exclusions.length, true],
    annotate: [judging, phase !== "running"], // Its dialog would cover Stop.
    undo: [between && last, true],
  };
  for (const [id, [shown, possible]] of Object.entries(states)) {
    $(id).hidden = !shown;
    // A request that hangs must not take away the way to stop the robot.
    $(id).disabled = !possible || settling || (Boolean(busy) && id !== "stop");
  }
  $("submit").disabled = Boolean(busy);
  show("noted", note ? "Edit note" : "Add note");
  const receipt = last ? `${last.code} is recorded as ${last.status}.` : "Set up the placement, then start.";
  show("receipt", busy === "start" && between ? "Starting…" : between ? receipt : null);
  show("hint", phase === "stopped" && ran ? "Stopped. Judge it by the rubric." : null);
}

const minutes = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;

// Returns whether the time limit has passed.
export function renderClock({ phase, rules, current }, seconds) {
  const limit = rules.time_limit_s;
  const over = limit !== null && seconds !== null && seconds >= limit;
  const bound = Number.isInteger(limit) ? minutes(limit) : `${limit} s`;
  show("timer", seconds === null && phase !== "ready" ? "–:––" : minutes(seconds ?? 0));
  show("limit", limit === null ? null : over ? "Time is up" : `of ${bound}`);
  $("clock").classList.toggle("over", over);
  if (current.scene) drawRobot($("robot"), current, seconds ?? (phase === "ready" ? 0 : Infinity));
  return over;
}

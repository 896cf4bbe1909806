// The console's view, put on the page.
import { $, element, show } from "./parts.js";

const LOG = "Someone who may know the conditions can read why in .robotrial/console.log.";
const TROUBLE = {
  "not started": `The launch command could not be started, so the robot never ran. ${LOG}`,
  "files changed": `A frozen file changed during this trial, so it has no outcome. ${LOG}`,
  crashed: "The launch command ended with an error.",
  interrupted: "The console went down during this trial.",
};
const JUDGING = {
  crashed: "If that did not cut the trial short, add a note and judge it.",
  interrupted: "Judge it if you saw it end.",
  withdrawn: "Judge it if it was run.",
};

// `link` is that of link.js. `settling` is true during the rest after a change.
export function render(link, settling) {
  const { view } = link;
  const { state, progress, current } = view;
  document.body.dataset.state = state;
  $("sitting").hidden = state !== "confirm";
  $("ask").hidden = !view.rules.statements.length;
  $("finished").hidden = state !== "done";
  $("trial").hidden = $("clock").hidden = !current;
  const max = progress.has_ended ? progress.done : progress.trials;
  Object.assign($("progress"), { max, value: progress.done });
  show("count", view.count);
  show("block", current && `Block ${current.block}`);
  show("command", view.verdict_command);
  show("warning", warning(link));
  show("trouble", trouble(view));
  show("noted", current?.note && `Note: ${current.note}`);
  if (current) renderTrial(current);
  renderCounters(view);
  renderButtons(link, settling);
}

function renderTrial(current) {
  show("code", current.code);
  show("placement", String(current.placement));
  show("description", current.description);
  const chip = ({ name, level, changed }) =>
    element("li", { className: changed ? "changed" : "" }, `${name}: ${level}`);
  $("nuisances").replaceChildren(...current.nuisances.map(chip));
}

// The rows are kept while their names are, or a tap that spans a new view would be lost.
function renderCounters({ current, actions }) {
  const counts = actions.includes("count") ? current.counts : [];
  const row = ([name]) => {
    const button = (text, step) =>
      element("button", { value: step, name, ariaLabel: `${name} ${text}` }, text);
    return element("div", { className: "line" }, element("span", {}, name), button("−", -1), element("output", {}), button("+", 1));
  };
  if ($("counters").children.length !== counts.length) $("counters").replaceChildren(...counts.map(row));
  $("counters").querySelectorAll("output").forEach((output, index) => (output.value = counts[index][1]));
  $("counters").hidden = !counts.length;
}

function warning({ view, pending, offline }) {
  if (pending?.overdue && pending.name === "start") return "No answer to Start. The robot may be moving. Keep clear.";
  if (view.state === "running" && (offline || pending?.overdue)) {
    return "No answer from the console. The robot may still be moving, and Stop may not reach it.";
  }
  if (pending?.overdue && pending.name === "stop") return "No answer to Stop. The robot may be moving. Keep clear.";
  if (view.stopping) return `The robot is still stopping. Keep clear. ${offline ?? ""}`.trim();
  return offline ?? (pending?.overdue ? "No answer yet. Finding out whether that was done…" : null);
}

// It names only what can be done now.
function trouble({ state, actions, current, problem }) {
  if (!current || state === "ready" || state === "running") return problem;
  const can = (action) => actions.includes(action);
  const remedies = [can("exclude") && "exclude it", can("start") && "set it up and run it again"].filter(Boolean);
  const judging = can("judge") && JUDGING[state];
  const remedy = state !== "stopped" && remedies.length && `${judging ? "Otherwise," : "You can"} ${remedies.join(", or ")}.`;
  const reopened = current.reopened && state !== "saving" && "The judgement is withdrawn.";
  return [problem, reopened, TROUBLE[state], judging, remedy].filter(Boolean).join(" ");
}

// What to do before Start. It stands right above that button, and never scrolls away.
function setup({ current, stopping }) {
  if (stopping) return ["Wait until the robot has stopped.", true];
  const changes = current.nuisances.filter((n) => n.changed).map((n) => `${n.name} to ${n.level}`);
  if (changes.length) return [`Before you start, change ${changes.join(" and ")}.`, true];
  if (current.replacement) return [`This replaces the excluded trial. Set placement ${current.placement} up again.`, true];
  return [`Set up placement ${current.placement}, then start.`, false];
}

function receipt({ last, rules }) {
  const stage = last.status === "failure" && last.stages !== null
    ? `, after ${rules.stages[last.stages - 1]?.[0] ?? "no stage"}` : "";
  return `${last.code}: ${last.status}${stage}.${last.lacks_recording ? " No video was written." : ""}`;
}

function renderButtons({ view, pending, offline }, settling) {
  const { state, actions, current, last, stopping } = view;
  const can = (action) => actions.includes(action);
  // Until the fate of a Start is known, the robot may be moving.
  const mayMove = state === "running" || ["start", "stop"].includes(pending?.name);
  const between = (state === "ready" || state === "done") && !mayMove;
  // Whether each is shown, and whether it can be pressed.
  const buttons = {
    confirm: [can("confirm"), !$("statements").querySelector("input:not(:checked)")],
    start: [state === "ready" && !mayMove, can("start") && !offline],
    again: [state !== "ready" && can("start"), !offline],
    stop: [mayMove, true],
    zero: [can("zero"), true],
    success: [can("judge"), true],
    failure: [can("judge"), true],
    exclude: [can("exclude"), true],
    annotate: [can("judge"), can("note")], // Its form would cover Stop.
    attach: [can("attach"), true],
    undo: [between && can("undo"), true],
  };
  for (const [id, [shown, possible]] of Object.entries(buttons)) {
    $(id).hidden = !shown;
    // A request that hangs must not take away the way to stop the robot.
    $(id).disabled = !possible || settling || (Boolean(pending) && id !== "stop");
  }
  for (const button of $("counters").querySelectorAll("button")) {
    const isEmpty = button.value < 0 && button.parentElement.querySelector("output").value === "0";
    button.disabled = Boolean(pending) || isEmpty;
  }
  $("video").hidden = !(can("attach") || (current?.has_recording && !mayMove && !stopping));
  show("recorded", pending?.name === "recording" ? "Sending the video…" : current?.has_recording ? "It has a video." : "It has no video.");
  show("receipt", between && last && receipt(view));
  const [text, stressed] = state !== "ready" ? [] : mayMove ? ["Starting…"] : setup(view);
  show("setup", text);
  $("setup").classList.toggle("notice", Boolean(stressed));
  const hints = { saving: "Waiting for the video, to record both.", stopped: `${stopping ? "" : "Stopped. "}Judge it by the rubric.` };
  show("hint", !mayMove && hints[state]);
}

const minutes = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;

// Returns whether the time limit has passed. `seconds` is null where the time is not known.
export function renderClock({ time_limit_s: limit }, seconds) {
  const over = limit !== null && seconds !== null && seconds >= limit;
  const bound = Number.isInteger(limit) ? minutes(limit) : `${limit} s`;
  show("timer", seconds === null ? "–:––" : minutes(seconds));
  show("limit", limit === null ? null : over ? "Time is up" : `of ${bound}`);
  $("clock").classList.toggle("over", over);
  return over;
}

// The three forms: an exclusion, a note, and how far a failure got. Nothing typed in one counts
// until it is submitted, and a form never closes by itself: the next key could start the robot.
import { act, link } from "./link.js";
import { $, choices, display, request, show, stageChoices, ticked } from "./parts.js";
import { base64, redrawn } from "./photo.js";

const FORMS = {
  exclusion: {
    action: "exclude",
    heading: "Exclude",
    submit: "Exclude",
    fill: fillExclusion,
    request: async () => ["judge", {
      status: "excluded",
      reason: ticked("reasons")[0],
      note: $("happened").value,
      photo: photo && (await base64(photo)),
    }],
  },
  remark: {
    action: "note",
    heading: "Note on",
    submit: "Save",
    fill: ({ current }) => ($("note").value = current.note ?? ""),
    request: async () => ["note", { text: $("note").value }],
  },
  grades: {
    action: "judge",
    heading: "Failure of",
    submit: "Record",
    fill: fillGrades,
    request: async () => ["judge", {
      status: "failure",
      stages: ticked("reached").map(Number)[0],
      failure_mode: ticked("modes")[0] || null,
    }],
  },
};

let open = null; // The form that shows, with the start and the turn at which it was opened.
let photo = null;
let work = 0; // What the page itself is still doing for the form.

export function openForm(id) {
  const { view } = link;
  const form = FORMS[id];
  open = { id, start: view.current.start, code: view.current.code, turn: view.turn, refusal: null };
  // What was abandoned in a form is there again for the same start, and for no other.
  if (form.filledFor !== open.start) form.fill(view);
  form.filledFor = open.start;
  for (const other of Object.keys(FORMS)) $(other).hidden = other !== id;
  show("heading", `${form.heading}\n${open.code}`);
  show("submit", form.submit);
  $("submit").setAttribute("form", id);
  renderForm();
  $("sheet").showModal();
  $("sheet").scrollTop = 0;
  $(id).querySelector("textarea#note, fieldset:not([hidden]) input").focus({ preventScroll: true });
}

export const isOpen = (id) => $("sheet").open && open.id === id;

export function renderForm() {
  if (!open) return;
  const { view, pending, offline } = link;
  const isDue = view.current?.start === open.start && view.actions.includes(FORMS[open.id].action);
  if (!isDue) open.turn = null; // Should an undo make it due again, it begins from that turn.
  else open.turn ??= view.turn;
  $("submit").disabled = Boolean(pending || work) || !isDue;
  $("halting").hidden = view.state !== "running";
  show("refusal", isDue || pending ? (open.refusal ?? offline) : overtaken(view));
}

function overtaken({ last, state }) {
  const kept = "Nothing in this form was recorded.";
  if (last?.code !== open.code || state === "confirm") return `The console has moved on. ${kept}`;
  const mend = state === "running" ? "" : " To use it, go back, undo, and open it again.";
  return `${last.code} was recorded as ${last.status} elsewhere. ${kept}${mend}`;
}

function fillExclusion({ rules, current: { exclusion } }) {
  show("consequence", "Only for these reasons. Whatever the policy does is an outcome. " +
    `The trial is ${rules.replace_excluded ? "then" : "not"} run again.`);
  choices("reasons", "radio", rules.exclusions.map((reason) => [reason, reason]));
  for (const input of $("reasons").elements) input.checked = input.value === exclusion?.reason;
  $("happened").value = exclusion?.note ?? "";
  setPhoto(null);
  if (exclusion?.has_photo) loadPhoto(storedPhoto(), "The earlier photo could not be fetched.");
}

function fillGrades({ rules }) {
  stageChoices(rules);
  const modes = [...rules.failure_modes.map((mode) => [mode, mode]), ["", "None of these"]];
  choices("modes", "radio", rules.failure_modes.length ? modes : [], "Failure mode");
  for (const input of $("modes").elements) input.checked = !input.value;
  for (const id of ["reached", "modes"]) $(id).hidden = !$(id).elements.length;
}

async function storedPhoto() {
  const response = await request("photo", { timeoutMs: 6e4 });
  if (!response.ok) throw new Error(response.statusText);
  return response.blob();
}

async function loadPhoto(loading, refusal) {
  const { start } = open;
  work += 1;
  renderForm();
  const blob = await loading.catch(() => null);
  work -= 1;
  if (blob && FORMS.exclusion.filledFor === start) setPhoto(blob);
  open.refusal = blob ? null : refusal;
  renderForm();
}

function setPhoto(blob) {
  photo = blob;
  display($("preview"), blob);
  $("unphoto").hidden = !blob;
  show("camera", blob ? "Change photo" : "Add photo");
}

async function submit(event) {
  event.preventDefault();
  const sent = open;
  const form = FORMS[sent.id];
  work += 1;
  renderForm();
  const [name, fields] = await form.request();
  work -= 1;
  const error = await act(name, { code: sent.code, ...fields }, sent.turn);
  Object.assign(sent, { refusal: error || null, turn: link.view.turn });
  if (error === null) form.filledFor = null;
  if (error === null && open === sent) $("sheet").close();
  if (error && !($("sheet").open && open === sent)) show("error", error);
  renderForm();
}

for (const id of Object.keys(FORMS)) $(id).addEventListener("submit", submit);
$("back").addEventListener("click", () => $("sheet").close());
$("camera").addEventListener("click", () => $("photo").click());
$("unphoto").addEventListener("click", () => setPhoto(null));
$("photo").addEventListener("change", () => {
  const [file] = $("photo").files;
  if (file) loadPhoto(redrawn(file), `${file.name} cannot be read as a picture. Choose a JPEG or PNG.`);
  $("photo").value = "";
});

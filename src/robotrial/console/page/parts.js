// What the operator's and the second judge's pages share. Text goes in as text, never as markup.
export const SETTLE_MS = 600; // The buttons rest this long after a change, which swallows a double tap.

export const $ = (id) => document.getElementById(id);

export function show(id, text) {
  const wanted = text || "";
  // Writing the same text again would make a screen reader repeat it.
  if ($(id).textContent !== wanted) $(id).textContent = wanted;
  $(id).hidden = !wanted;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Each option is a value, followed by what its label shows.
export function choices(id, type, options, legend) {
  const label = ([value, ...shown]) =>
    element("label", {}, element("input", { type, value, name: id, required: true }), element("span", {}, ...shown));
  const heading = legend ? [element("legend", {}, legend)] : [];
  $(id).replaceChildren(...heading, ...options.map(label));
}

export const ticked = (id) => [...$(id).querySelectorAll(":checked")].map((input) => input.value);

// The buttons for how far the robot got. Each has its number as its key.
export function stageChoices({ stages }) {
  const option = ([name, text], count) =>
    [count, element("b", {}, name), " ", element("kbd", {}, count), element("small", {}, text)];
  const options = stages.length ? [["None", ""], ...stages].map(option) : [];
  choices("reached", "radio", options, "The last stage that it completed");
}

export function pickStage(key) {
  const input = /^\d$/.test(key) && $("reached").querySelector(`[value="${key}"]`);
  if (!input) return;
  input.checked = true;
  input.focus();
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

export function renderRules(rules) {
  document.querySelector("footer").hidden = $("rules").hidden = false;
  $("rehearsal").hidden = !rules.rehearsal;
  const limit = rules.time_limit_s ? `, with a time limit of ${rules.time_limit_s} s` : "";
  show("version", `Rubric, version ${rules.rubric_version}${limit}`);
  show("rubric", rules.rubric);
  const item = ([name, text]) => element("li", {}, element("b", {}, `${name}: `), text);
  $("stages").replaceChildren(...rules.stages.map(item));
}

// The token of --lan is in the address, after the #.
export function request(path, { timeoutMs, ...options } = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${location.hash.slice(1)}` };
  const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : null;
  return fetch(`api/${path}`, { headers, signal, ...options });
}

// Show a file in an <img> or <video>, or none.
export function display(media, blob) {
  URL.revokeObjectURL(media.src);
  if (blob) media.src = URL.createObjectURL(blob);
  media.hidden = !blob;
}

// The shown button that has this event's key.
export function keyedButton(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  const keyed = [...document.querySelectorAll("[data-key]")];
  return keyed.find((button) => button.dataset.key === event.key.toLowerCase() && !button.hidden);
}

// Filters the table of trials and plays the episodes. The page reads whole without it.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const rows = all(".trials tbody tr");
const filter = document.querySelector(".filter");
const fields = Object.fromEntries(all("[name]", filter).map((field) => [field.name, field]));

function applyFilter() {
  const wanted = (name, value) => ["", value].includes(fields[name].value.trim());
  const text = fields.text.value.trim().toLowerCase();
  for (const row of rows) {
    row.hidden = !(
      wanted("status", row.className) &&
      wanted("reset", row.cells[1].textContent) &&
      wanted("condition", row.cells[2].firstChild.textContent.trim()) &&
      [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(text))
    );
  }
  const shown = rows.filter((row) => !row.hidden).length;
  filter.querySelector("output").textContent = `${shown} of ${rows.length} listed`;
}

function showOnly(status) {
  for (const field of Object.values(fields)) field.value = "";
  fields.status.value = status;
  applyFilter();
}

// A link may lead into a fold, or to a row that the filter hides.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target === filter) showOnly("failure");
  else if (target.hidden || target.contains(filter)) showOnly("");
  for (let fold = target; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  target.scrollIntoView();
}

function playFilms(scene, button, slider) {
  const last = Number(slider.max);
  let frame = null;

  function show(step) {
    slider.value = step;
    scene.querySelector("output").textContent = `step ${step} of ${last}`;
    for (const film of all(".film", scene)) {
      const steps = film.dataset.steps.split(" ").map(Number);
      const share = steps.findLastIndex((shown) => shown <= step) / (steps.length - 1 || 1);
      film.style.objectPosition = `0 ${100 * share}%`;
    }
    for (const cursor of all(".cursor", scene)) {
      cursor.setAttribute("transform", `translate(${(100 * step) / cursor.dataset.steps})`);
    }
  }

  function pause() {
    cancelAnimationFrame(frame);
    frame = null;
    button.textContent = "Play";
  }

  function play() {
    const first = Number(slider.value) < last ? Number(slider.value) : 0;
    const began = performance.now();
    button.textContent = "Pause";
    (function advance() {
      const steps = Math.floor(((performance.now() - began) / 1000) * scene.dataset.rate);
      show(Math.min(last, first + steps));
      if (first + steps < last) frame = requestAnimationFrame(advance);
      else pause();
    })();
  }

  for (const control of [button, ...all(".film", scene)]) {
    control.addEventListener("click", () => (frame === null ? play() : pause()));
  }
  slider.addEventListener("input", () => {
    pause();
    show(Number(slider.value));
  });
  show(last);
}

function playRecordings(scene, button) {
  button.addEventListener("click", () => {
    for (const video of all("video", scene)) {
      video.currentTime = 0;
      video.play();
    }
  });
}

for (const player of all(".player")) {
  const slider = player.querySelector("input");
  (slider ? playFilms : playRecordings)(player.parentElement, player.firstChild, slider);
  player.hidden = false;
}
filter.firstChild.hidden = false;
filter.addEventListener("input", applyFilter);
applyFilter();
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) reveal(link.hash);
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// Not every browser lets a style sheet open the folds for printing.
let opened = [];
addEventListener("beforeprint", () => {
  opened = all("details:not([open], .long)");
  for (const fold of opened) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of opened) fold.open = false;
});

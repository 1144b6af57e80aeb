// It reads what the page holds, and only hides or shows rows: no text ever becomes markup.
const form = document.getElementById("filters");
const rows = [...document.querySelectorAll(".candidate")];
const groups = [...document.querySelectorAll(".group")];
const MOST_OPENED = 1000;
let texts;

function apply() {
  const { outcome, gate, search } = form.elements;
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) texts ??= rows.map((row) => row.textContent.toLowerCase());
  let shown = 0;
  rows.forEach((row, n) => {
    row.hidden = !(
      (!outcome.value || row.dataset.outcome === outcome.value) &&
      (!gate.value || row.dataset.failed.split(" ").includes(gate.value)) &&
      words.every((word) => texts[n].includes(word))
    );
    shown += !row.hidden;
  });
  for (const group of groups) {
    group.hidden = !group.querySelector(".candidate:not([hidden])");
    group.open = shown < rows.length && shown <= MOST_OPENED;
  }
  form.elements.count.value = shown < rows.length ? `${shown} of ${rows.length}` : "";
}

form.hidden = false;
for (const kind of ["input", "change"]) form.addEventListener(kind, apply);
form.addEventListener("submit", (event) => event.preventDefault());
// A link to a candidate must work even while a filter hides it.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#c-']");
  if (link && document.getElementById(link.getAttribute("href").slice(1))?.closest("[hidden]")) {
    form.reset();
    apply();
  }
});

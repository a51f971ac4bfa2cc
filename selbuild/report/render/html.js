"use strict";
const search = document.getElementById("search");
const [input, tally] = search.children;
const sections = [...document.querySelectorAll("details")].map((section) => {
  const titles = [...section.querySelectorAll("th")].map((th) => th.textContent);
  const title = section.querySelector("h2").textContent;
  // A mark stands for its column's title, so that "half" finds the kernels that keep Half.
  const words = (td) => (td.matches(".mark") && td.textContent && titles[td.cellIndex]) || td.textContent;
  // A name is shown without the namespace that its section's title ends with.
  const namespace = `${title.split(" ").pop()}::`;
  const rows = [...section.querySelectorAll("tbody tr")].map((row) => {
    const text = [...row.cells].map(words).join(" ");
    return { row, text: text.toLowerCase(), qualified: (namespace + text).toLowerCase() };
  });
  return { section, rows };
});

function filter() {
  const wanted = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  let found = 0;
  for (const { section, rows } of sections) {
    const before = found;
    for (const { row, text, qualified } of rows) {
      row.hidden = !wanted.every((word) => (word.includes("::") ? qualified : text).includes(word));
      found += !row.hidden;
    }
    section.hidden = found === before;
    section.open ||= wanted.length > 0;
  }
  const total = sections.reduce((sum, { rows }) => sum + rows.length, 0);
  tally.value = wanted.length ? `${found} of ${total} rows` : "";
}

const collator = new Intl.Collator("en", { numeric: true });

function sort(th) {
  // Large numbers and marked rows are the interesting ones, so they come first.
  const first = th.matches(".number, .mark") ? "descending" : "ascending";
  const second = first === "ascending" ? "descending" : "ascending";
  const order = th.ariaSort === first ? second : first;
  for (const other of th.parentNode.cells) other.removeAttribute("aria-sort");
  th.ariaSort = order;
  const body = th.closest("table").tBodies[0];
  const isNumber = th.matches(".number");
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[th.cellIndex].textContent;
    return { row, key: isNumber ? parseFloat(text.replaceAll(",", "")) || 0 : text };
  });
  const compare = isNumber ? (a, b) => a - b : collator.compare;
  keyed.sort((a, b) => compare(a.key, b.key) * (order === "ascending" ? 1 : -1));
  for (const { row } of keyed) body.append(row);
}

for (const th of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...th.childNodes);
  button.addEventListener("click", () => sort(th));
  th.append(button);
}
input.addEventListener("input", filter);
search.hidden = document.querySelectorAll("tbody tr").length < 8;

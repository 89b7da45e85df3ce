// Sorting and filtering. Both follow the address: `sort=speedup` or `sort=-speedup`, `q=words` and `show=tag`.

const alphabet = new Intl.Collator("en", { numeric: true });
const firstOrder = new WeakMap();

function sortRows(table, wanted) {
  const body = table.tBodies[0];
  if (!firstOrder.has(body)) firstOrder.set(body, [...body.rows]);
  const rows = [...firstOrder.get(body)];
  const sign = wanted.startsWith("-") ? -1 : 1;
  for (const button of table.querySelectorAll("[data-sort]")) {
    const heading = button.parentElement;
    heading.removeAttribute("aria-sort");
    if (button.dataset.sort !== wanted.replace(/^-/, "")) continue;
    heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
    const order = heading.classList.contains("number") ? (a, b) => a - b : alphabet.compare;
    // What was not measured comes last in both directions.
    rows.sort((a, b) => !key(a) - !key(b) || sign * order(key(a), key(b)));
  }
  if (rows.some((row, at) => row !== body.rows[at])) body.append(...rows);
}

function filterItems(view, query, tag) {
  const words = query.toLowerCase().split(/\s+/);
  const items = [...view.querySelectorAll("[data-tags]")];
  for (const item of items) {
    const text = item.textContent.toLowerCase();
    item.hidden = !words.every((word) => text.includes(word)) || (tag && !item.dataset.tags.split(" ").includes(tag));
  }
  const shown = items.filter((item) => !item.hidden).length;
  const count = view.querySelector("output");
  if (count) count.value = shown ? `${shown} of ${items.length}` : "Nothing matches";
}

function arrange(view, parameters) {
  const [query, tag, order] = ["q", "show", "sort"].map((name) => parameters.get(name) ?? "");
  for (const field of view.querySelectorAll("[name=q], [name=show]")) field.value = field.name === "q" ? query : tag;
  for (const table of view.querySelectorAll("table.sortable")) sortRows(table, order);
  filterItems(view, query, tag);
}

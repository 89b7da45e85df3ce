// The address is the page's whole state, as in #models?q=resnet&sort=-speedup, so every view can be shared.

const views = new Map([...document.querySelectorAll("[data-view]")].map((view) => [view.dataset.view, view]));
const scrolled = new Map();
let routing = Promise.resolve();

function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  return { name: views.has(name) ? name : "overview", parameters: new URLSearchParams(query) };
}

// Cases and experiments have a page each, which the template engine has escaped.
async function fillPage(view, parameters) {
  const id = `${view.dataset.view}-${parameters.get("id")}`;
  if (view.dataset.page === id) return;
  const page = document.getElementById(id);
  discardCharts(view);
  Object.assign(view.dataset, { page: id, parent: page?.dataset.parent ?? "" });
  if (page) view.innerHTML = page.textContent;
  else view.replaceChildren(element("h1", {}, `This report has no such ${view.dataset.view}`));
  await Promise.all([...view.querySelectorAll("[data-history]")].map(fillHistory));
}

async function show() {
  const { name, parameters } = address();
  const view = views.get(name);
  await { case: fillPage, experiment: fillPage, compare: fillComparison }[name]?.(view, parameters);
  arrange(view, parameters);
  for (const each of views.values()) each.hidden = each !== view;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${view.dataset.parent ?? name}` ? "page" : null;
  }
  return view;
}

async function arrive() {
  const view = await show();
  watchCharts(view);
  const at = address().parameters.get("at");
  const target = [...view.querySelectorAll("[data-at]")].find((each) => each.dataset.at === at);
  target?.closest("details")?.setAttribute("open", "");
  if (target) target.scrollIntoView();
  else scrollTo(0, scrolled.get(location.hash) ?? 0);
}

// One at a time, so that a slow view cannot overwrite a later one.
function enqueue(step) {
  routing = routing.then(step).catch(reportError);
}

function setParameter(key, value) {
  const { name, parameters } = address();
  if (value) parameters.set(key, value);
  else parameters.delete(key);
  history.replaceState(null, "", `#${name}?${parameters}`.replace(/\?$/, ""));
  enqueue(show);
}

document.addEventListener("input", ({ target }) => setParameter(target.name, target.value));
document.addEventListener("click", ({ target }) => {
  const key = target.dataset?.sort;
  if (key) setParameter("sort", address().parameters.get("sort") === key ? `-${key}` : key);
  const link = target.closest("a[href^='#']");
  if (!link) return;
  scrolled.set(location.hash, scrollY);
  scrolled.delete(link.hash);
  if (link.hash === location.hash) enqueue(arrive);
});
addEventListener("hashchange", () => enqueue(arrive));
history.scrollRestoration = "manual";
enqueue(arrive);

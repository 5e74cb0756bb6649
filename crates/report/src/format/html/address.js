// The view, and each table's filter and sort, live in the address's fragment: so Back, a reload and a link keep them.

let state = new URLSearchParams(location.hash.slice(1));

function store(method) {
  // In a notebook's frame the history is the notebook's. A browser may also refuse, and the page works without it.
  if (window != top) return;
  try {
    history[method](null, "", "#" + state);
  } catch {}
}

function remember(key, value) {
  if (value) state.set(key, value);
  else state.delete(key);
  store("replaceState");
}

const VIEW_KEYS = ["model", "variant", "phase"];
const addressedView = () =>
  VIEW_KEYS.some(key => state.has(key)) && views.find(view => VIEW_KEYS.every(key =>
    view[key] == (state.get(key) ?? (key == "phase" ? "steady" : ""))));

function choose(view) {
  for (const key of VIEW_KEYS) {
    if (view[key]) state.set(key, view[key]);
    else state.delete(key);
  }
  store("pushState");
  present(view);
  // The link that led here is gone.
  if (document.activeElement == document.body) menu.focus();
}

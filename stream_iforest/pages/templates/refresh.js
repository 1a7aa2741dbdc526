// The server renders and escapes everything. This only swaps in the parts that have changed.
const form = document.querySelector("form");
const byId = (id) => document.getElementById(id);
const filters = () => `?${new URLSearchParams(new FormData(form))}`;
let pressed = false;

function swap(fresh) {
  const old = byId(fresh.id);
  for (const row of fresh.querySelectorAll("details")) row.open = byId(row.id)?.open;
  const inUse = pressed || (!getSelection().isCollapsed && getSelection().containsNode(old, true));
  if (inUse || fresh.isEqualNode(old)) return;
  const focused = old.querySelector("summary:focus")?.parentNode.id;
  old.replaceWith(fresh);
  byId(focused)?.firstElementChild.focus({ preventScroll: true });
}

async function refresh() {
  const query = filters();
  try {
    const url = `${location.origin}${location.pathname}live${query}`;
    const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (query === filters()) [...page.body.children].forEach(swap);
    byId("offline").hidden = true;
  } catch {
    byId("offline").hidden = false;
  }
}

async function keepFresh() {
  if (!byId("paused").checked && !document.hidden) await refresh();
  setTimeout(keepFresh, 1000);
}

onpointerdown = (event) => (pressed = event.button === 0);
onpointerup = onpointercancel = () => (pressed = false);
form.oninput = () => {
  history.replaceState(null, "", filters());
  refresh();
};
keepFresh();

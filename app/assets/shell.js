// On every page: keeps track of the visitor, and follows our own links without loading the app again.

function follow(event) {
  // Streamlit's own link to the current page would keep the address's query, and with it an opened record.
  const menu = event.target.closest?.("[data-testid=stSidebarNav] a");
  const link = menu?.pathname === location.pathname ? menu : event.target.closest?.(".sv a[href^='/']");
  if (!link || link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  if ("signOut" in link.dataset) return void fetch("/logout", { method: "POST" }).then(() => location.assign("/login"));
  history.pushState({}, "", link === menu ? link.pathname : link.href);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

// After a sign-out, a removal or a new role, the server cuts this tab off. Loading it again shows what is left.
async function checkVisitor() {
  const response = await fetch("/api/me").catch(() => null);
  const now = response?.ok ? JSON.stringify(await response.json()) : null;
  if (response?.status === 401 || (now && now !== window.solviVisitor)) location.reload();
}

export default function mount({ data }) {
  if (data.name !== null) document.cookie = `solvi_name=${encodeURIComponent(data.name)}; path=/; max-age=31536000; samesite=strict`;
  window.solviVisitor = JSON.stringify(data.who);
  if (window.solviShell) return;
  document.addEventListener("click", (window.solviShell = follow), true);
  setInterval(checkVisitor, 3000);
}

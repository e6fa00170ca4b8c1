// On every page: remembers the visitor's name, and follows our own links without loading the app again.

function follow(event) {
  // Streamlit's own link to the current page would keep the address's query, and with it an opened record.
  const menu = event.target.closest?.("[data-testid=stSidebarNav] a");
  const link = menu?.pathname === location.pathname ? menu : event.target.closest?.(".sv a[href^='/']");
  if (!link || link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  history.pushState({}, "", link === menu ? link.pathname : link.href);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

export default function mount({ data }) {
  document.cookie = `solvi_name=${encodeURIComponent(data.name)}; path=/; max-age=31536000; samesite=strict`;
  if (!window.solviShell) document.addEventListener("click", (window.solviShell = follow), true);
}

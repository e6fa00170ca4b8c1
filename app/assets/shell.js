// On every page: remembers the visitor's name, and follows our own links without loading the app again.

function follow(event) {
  const link = event.target.closest?.(".sv a[href^='/']");
  if (!link || link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState({}, "", link.getAttribute("href"));
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

export default function mount({ data }) {
  document.cookie = `solvi_name=${encodeURIComponent(data.name)}; path=/; max-age=31536000; samesite=strict`;
  if (!window.solviShell) document.addEventListener("click", (window.solviShell = follow));
}

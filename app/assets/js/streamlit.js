// All script that depends on Streamlit's own markup and routing. Check it after upgrading Streamlit.

// A tab may lie within another.
function openTab(tab) {
  if (!tab) return;
  const panel = tab.closest("[data-testid=stTabPanel]"); // While it is shut, it has no role and names no tab.
  const [list, ...panels] = panel?.parentElement.children ?? [];
  openTab(list?.querySelectorAll("[role=tab]")[panels.indexOf(panel)]);
  tab.click();
}

// Follows a click on one of our links without loading the app again.
function followLink(event) {
  // Streamlit's own link to the current page would keep the address's query, and with it an opened record.
  const menu = event.target.closest?.("[data-testid=stSidebarNav] a");
  const link = menu?.pathname === location.pathname ? menu : event.target.closest?.(".sv a[href^='/']");
  if (!link || link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.detail > 1) return; // The second click of a double click may land on a link that the first one has drawn.
  if ("signOut" in link.dataset) return void fetch("/logout", { method: "POST" }).then(() => location.assign("/login"));
  // Tabs that are already drawn keep their selection whatever the address says.
  const tab = link !== menu && link.pathname === location.pathname && new URLSearchParams(link.search).get("tab");
  openTab([...document.querySelectorAll("[role=tab]")].find((each) => each.textContent === tab));
  history.pushState({}, "", link === menu ? link.pathname : link.href);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

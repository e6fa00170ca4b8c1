// On every page: remembers the visitor's name and notices when their access changes. Load streamlit.js before this.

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
  document.addEventListener("click", (window.solviShell = followLink), true);
  setInterval(checkVisitor, 3000);
}

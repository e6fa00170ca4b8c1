// On every page: remembers the visitor's name and system, and notices when their access changes.
// Load streamlit.js before this.

const remember = (name, value) => (document.cookie = `solvi_${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=strict`);

// Tabs share the cookie, so each writes its own system there whenever the next session may be its own, or begun from it.
const rememberSystem = () => window.solviSystem && remember("system", window.solviSystem);

// After a sign-out, a removal or a new role, the server cuts this tab off. Loading it again shows what is left.
async function checkVisitor() {
  const response = await fetch("/api/me").catch(() => null);
  const now = response?.ok ? JSON.stringify(await response.json()) : null;
  if (response?.status === 401 || (now && now !== window.solviVisitor)) location.reload();
}

export default function mount({ data }) {
  if (data.name !== null) remember("name", data.name);
  if (data.system !== window.solviSystem) {
    window.solviSystem = data.system;
    rememberSystem();
  }
  window.solviVisitor = JSON.stringify(data.who);
  if (window.solviShell) return;
  document.addEventListener("click", (window.solviShell = followLink), true);
  for (const event of ["pagehide", "focus"]) addEventListener(event, rememberSystem);
  setInterval(checkVisitor, 3000);
}

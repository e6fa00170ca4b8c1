// Sends a reviewer's actions in order. Each is kept in the browser until the server has it, and retried until then.

const PREFIX = "solvi-outbox ";

function post(route, body, options = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch(`/api/review/${route}`, { ...request, signal: AbortSignal.timeout(15000), ...options });
}

class Outbox {
  entries = [];
  failing = false;
  listener = () => {};
  #sending = false;
  #count = 0;

  constructor() {
    // What an earlier visit left unsent. Sending twice is harmless.
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort()) {
      this.entries.push({ key, ...JSON.parse(localStorage[key]) });
    }
    addEventListener("beforeunload", (event) => this.entries.length && event.preventDefault());
    this.#send();
  }

  add(route, body, done) {
    const key = `${PREFIX}${Date.now()} ${String(this.#count++).padStart(6, "0")}`;
    localStorage[key] = JSON.stringify({ route, body });
    this.entries.push({ key, route, body, done });
    this.#send();
  }

  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    for (let pause = 250; this.entries.length; ) {
      const entry = this.entries[0];
      const response = await post(entry.route, entry.body).catch(() => null);
      const reply = response?.status < 500 && response.status !== 401 ? await response.json().catch(() => null) : null;
      this.failing = !reply;
      if (reply) {
        localStorage.removeItem(this.entries.shift().key);
        const refusal = response.ok ? null : typeof reply.detail === "string" ? reply.detail : "The request was not valid.";
        entry.done?.(reply, refusal);
        this.listener(refusal && `Not saved for ${entry.body.decision_id}: ${refusal}`);
        pause = 250;
      } else {
        this.listener();
        await new Promise((resume) => setTimeout(resume, pause));
        pause = Math.min(pause * 2, 3000);
      }
    }
    this.#sending = false;
  }
}

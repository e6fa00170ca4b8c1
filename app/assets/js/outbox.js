// Sends a reviewer's actions in order. Each is kept in the browser until the server has it, and retried until then.
// One that the server refuses is kept too, with the reason, until the reviewer has seen to it.

const PREFIX = "solvi-outbox ";

function post(route, body, options = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch(`/api/review/${route}`, { ...request, signal: AbortSignal.timeout(15000), ...options });
}

class Outbox {
  entries = [];
  refused = [];
  failing = false;
  listener = () => {};
  #sending = false;
  #last = 0; // keys sort by this number, which only grows even if the clock is put back

  constructor() {
    // What an earlier visit left unsent. Sending twice is harmless.
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).sort()) {
      const entry = { key, ...JSON.parse(localStorage[key]) };
      (entry.refusal ? this.refused : this.entries).push(entry);
      this.#last = parseInt(key.slice(PREFIX.length));
    }
    addEventListener("beforeunload", (event) => this.entries.length && event.preventDefault());
    this.#send();
  }

  // `item` is the case, for showing beside a refusal. It is never stored in the browser.
  add(route, body, done, item) {
    this.#last = Math.max(Date.now(), this.#last + 1);
    const key = `${PREFIX}${this.#last} ${Math.random()}`; // the random part keeps two tabs apart
    localStorage[key] = JSON.stringify({ route, body });
    this.entries.push({ key, route, body, done, item });
    this.#send();
  }

  dismiss(entry) {
    localStorage.removeItem(entry.key);
    this.refused = this.refused.filter((other) => other !== entry);
  }

  // `closed` means that the case was replaced or withdrawn, or that its facts changed, so sending the answer again cannot help.
  #settle(entry, refusal, closed) {
    const { route, body } = entry;
    if (refusal) {
      localStorage[entry.key] = JSON.stringify({ route, body, refusal, closed });
      this.refused.push(Object.assign(entry, { refusal, closed }));
      return;
    }
    localStorage.removeItem(entry.key);
    const replaced = (other) => route === "answer" && keyOf(other.body) === keyOf(body) && other.body.reviewer === body.reviewer;
    for (const other of this.refused.filter(replaced)) this.dismiss(other);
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
        const refusal = response.ok ? null : typeof reply.detail === "string" ? reply.detail : "The request was not valid.";
        this.#settle(this.entries.shift(), refusal, reply.closed);
        entry.done?.(reply, refusal);
        this.listener();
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

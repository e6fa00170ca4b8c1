// The cases that a reviewer holds. A few are claimed ahead, so that a key shows the next one at once.

const AHEAD = 12;
const RENEW_MS = 120000;
const NEWS_MS = 3000;
const IDLE_MS = 300000;

const keyOf = (item) => `${item.decision_id} ${item.question}`;
const idsOf = ({ decision_id, question, seen }) => ({ decision_id, question, seen });
const takesNewLabels = (item, { kind }) => item.takes_new_labels && ["choice", "labels"].includes(kind);
const replyTo = (route, request) => post(route, request).then((response) => (response.ok ? response.json() : null)).catch(() => null);

class HeldCases {
  items = []; // the first is on screen
  backlog = {};
  waiting = null;
  filling = false;
  offline = false;
  activeAt = performance.now(); // when the reviewer last did something
  #options = {};
  #filledAt;
  #renewedAt;
  #caughtUpAt = 0;
  #catchingUp = false;
  #suspect = false; // something was refused, so the items held ahead may no longer wait either

  // Of `desk` it reads `doubt`, `done` and `closed`, and calls `onFilled` and `onNews`.
  constructor({ reviewer, filter }, outbox, desk) {
    Object.assign(this, { reviewer, filter, outbox, desk });
  }

  optionsOf(item) {
    return this.#options[item.options];
  }

  release(items = this.#inHand()) {
    return post("release", { reviewer: this.reviewer, items: items.map(idsOf) }, { keepalive: true }).catch(() => {});
  }

  #inHand() {
    return this.desk.doubt ? [...this.items, this.desk.doubt.item] : this.items;
  }

  // Call it every second.
  tick() {
    const now = performance.now();
    const since = now - this.#filledAt;
    if (this.items.length ? since > RENEW_MS && now - this.activeAt < IDLE_MS : since > NEWS_MS) this.refill();
    else if (!document.hidden && now - Math.max(this.#filledAt, this.#caughtUpAt) > NEWS_MS) this.catchUp();
  }

  takeFirst() {
    this.activeAt = performance.now();
    return this.items.shift();
  }

  putFirst(item) {
    this.items = [item, ...this.items.filter((other) => keyOf(other) !== keyOf(item))];
  }

  drop(item) {
    this.items = this.items.filter((other) => other !== item);
  }

  topUp() {
    if (this.items.length < AHEAD - 3) this.refill();
  }

  // Gets the true count, and drops the items ahead that went the same way, as when a whole batch was withdrawn.
  recheck() {
    this.#suspect = true;
    this.refill();
  }

  async refill(take_back = false) {
    if (this.filling) return;
    this.filling = true;
    await window.solviReleased;
    const share = Math.min(AHEAD, Math.max(2, Math.ceil((this.waiting ?? 8) / 2))); // leave some for colleagues
    const held = [...this.items];
    const renew = this.#suspect || performance.now() - (this.#renewedAt ??= performance.now()) > RENEW_MS;
    this.#suspect = false;
    const request = { reviewer: this.reviewer, filter: this.filter, items: renew ? held.map(idsOf) : [], take_back };
    const reply = await replyTo("claim", { ...request, limit: Math.max(0, share - held.length) });
    this.filling = false;
    this.#filledAt = performance.now();
    this.offline = !reply;
    if (reply) {
      if (renew) this.#letGo(held.filter((item) => !reply.kept.includes(keyOf(item))));
      this.#take(reply);
      if (this.desk.closed) return this.release();
      const short = (reply.items.length || renew) && this.items.length < Math.min(AHEAD, this.waiting / 2) - 3;
      if (short || this.#suspect) this.refill();
    }
    this.desk.onFilled();
  }

  // The claims on these were not renewed. The one on screen stays.
  #letGo(lost) {
    this.#renewedAt = performance.now();
    this.items = this.items.filter((item, place) => !place || !lost.includes(item));
    const given = lost.filter((item) => !this.#inHand().includes(item) && !this.desk.done.some((entry) => entry.item === item));
    if (given.length) this.release(given);
  }

  #take({ items, options, backlog }) {
    const fresh = new Map(items.map((item) => [keyOf(item), item])); // one that is held comes again if its facts changed
    this.items = this.items.map((item, place) => (place && fresh.get(keyOf(item))) || item);
    const mine = new Set([...this.#inHand(), ...this.outbox.entries.map((entry) => entry.body)].map(keyOf));
    this.items.push(...items.filter((item) => !mine.has(keyOf(item))));
    Object.assign(this.#options, options);
    this.backlog = backlog;
    this.waiting = backlog.waiting - this.outbox.entries.filter((entry) => entry.route === "answer").length;
  }

  // Colleagues go on while a case is on screen: the count falls, and they add answers. Renamings wait for a refill.
  async catchUp() {
    const [item] = this.items;
    const busy = () => this.filling || this.desk.doubt || this.outbox.entries.length;
    if (!item || this.#catchingUp) return;
    const [began, wasBusy] = [performance.now(), busy()];
    this.#catchingUp = true;
    const reply = await replyTo("news", { reviewer: this.reviewer, filter: this.filter, system: item.system, question: item.question });
    this.#catchingUp = false;
    this.#caughtUpAt = performance.now();
    if (!reply || this.desk.closed) return;
    if (!wasBusy && !busy() && Math.max(this.activeAt, this.#filledAt) < began) {
      this.backlog = reply.backlog;
      this.waiting = reply.backlog.waiting;
    }
    const known = this.optionsOf(item);
    const comparable = reply.options && takesNewLabels(item, known) && String(known.renames) === String(reply.options.renames);
    const added = comparable ? reply.options.options.filter((value) => !known.options.includes(value)) : [];
    known.options.push(...added);
    this.desk.onNews(added);
  }
}

// The review desk: what answering, skipping and undoing do. Every action names the item that was on screen.
// pages/review.py lists the scripts that are loaded before this.

const GLANCE_MS = 250; // nobody reads a case faster; a lone key this early is a double tap
const RUN_MS = 400; // another key within this shows a deliberate run

class Desk {
  shown; // the item on screen
  control = null; // the key handler of its control, unless it is answered from the list
  done = []; // what was answered or skipped here, for undo
  doubt = null; // an early key's action, held back until another key confirms it
  happened = ""; // for a screen reader, before whatever comes next
  #shownAt = 0;
  #running = false;
  #events = new AbortController();

  constructor(root, settings, outbox) {
    const { signal } = this.#events;
    Object.assign(this, { root, outbox, reviewer: settings.reviewer });
    this.ui = Object.fromEntries([...root.querySelectorAll("[data-ref]")].map((node) => [node.dataset.ref, node]));
    this.held = new HeldCases(settings, outbox, this);
    this.list = new ChoiceList(this.ui, this.reviewer, this.held, signal);
    addEventListener("keydown", (event) => onDeskKey(this, event), { capture: true, signal });
    addEventListener("pagehide", () => this.held.release(), { signal });
    root.addEventListener("click", (event) => onDeskClick(this, event), { signal });
    this.ui.search.addEventListener("focus", () => this.held.catchUp(), { signal });
    outbox.listener = () => this.onSent();
    this.timer = setInterval(() => (root.isConnected ? this.held.tick() : this.close()), 1000);
    drawRefusals(this);
    drawStatus(this);
    this.held.refill();
  }

  get closed() {
    return this.#events.signal.aborted;
  }

  close() {
    this.#events.abort();
    clearInterval(this.timer);
    return this.held.release();
  }

  onFilled() {
    if (this.shown !== this.held.items[0]) this.drawItem();
    drawStatus(this);
  }

  onNews(addedLabels) {
    drawCount(this);
    if (addedLabels.length) this.list.refresh();
  }

  onSent() {
    drawRefusals(this);
    if (!this.held.items.length && !this.outbox.entries.length) this.held.refill();
    drawStatus(this);
  }

  // A label that is picked from the list is meant, even if the server no longer has it, as after the undo of its only use.
  answer(answer, typed = false) {
    if (this.shown) this.#act("answer", { answer, new_label: takesNewLabels(this.shown, this.held.optionsOf(this.shown)) }, typed);
  }

  skip() {
    if (this.shown) this.#act("skip", {}, false);
  }

  #act(route, details, typed) {
    const item = this.held.takeFirst();
    const early = !typed && performance.now() - this.#shownAt < GLANCE_MS;
    const note = this.ui.note.value.trim() || null;
    // Only a request that the reviewer saw can be withdrawn. With null, the server keeps whatever was asked for.
    const second_opinion = this.ui.second.ariaPressed === "true" || (item.second_opinion ? false : null);
    const entry = { item, route, ...details, note, second_opinion };
    this.happened = route === "skip" ? "Skipped." : `Answered ${details.answer}.`;
    if (this.doubt) {
      clearTimeout(this.doubt.timer);
      this.#commit(this.doubt);
    }
    this.#running = early && (this.#running || Boolean(this.doubt));
    this.doubt = early && !this.#running ? entry : null;
    if (this.doubt) entry.timer = setTimeout(() => this.#dropDoubt(), RUN_MS);
    else this.#commit(entry);
    this.drawItem();
    drawStatus(this);
    this.held.topUp();
  }

  #dropDoubt() {
    clearTimeout(this.doubt.timer);
    const entry = this.doubt;
    this.doubt = null;
    const hint = (this.happened = "That looked like a double tap, so this case is back.");
    this.bringBack(entry);
    drawStatus(this, hint);
  }

  #commit(entry) {
    const { item, route, answer, new_label, note, second_opinion } = entry;
    const { options, kind } = this.held.optionsOf(item);
    const labels = Array.isArray(answer) ? answer : kind === "choice" ? [answer] : [];
    if (new_label) options.push(...labels.filter((label) => !options.map(String).includes(String(label))));
    if (route === "answer") this.held.waiting -= 1;
    this.done = [...this.done.slice(-199), entry];
    const settled = (reply, refusal) => {
      Object.assign(entry, { systemSaid: reply.system_said, refusal });
      if (!refusal) return;
      this.done = this.done.filter((other) => other !== entry);
      this.held.recheck();
    };
    this.outbox.add(route, { ...idsOf(item), reviewer: this.reviewer, answer, new_label, note, second_opinion }, settled, item);
  }

  // The case is back at once, so that the next key corrects it. If the server refuses the undo, the case goes again.
  undo() {
    if (this.doubt) return this.#dropDoubt();
    const entry = this.done.findLast((one) => !one.final);
    if (!entry) return;
    const { item, route } = entry;
    this.done = this.done.filter((other) => other !== entry);
    this.held.activeAt = performance.now();
    this.happened = "Taken back.";
    if (route === "answer") this.held.waiting += 1;
    const settled = (reply, refusal) => {
      if (!refusal) return;
      if (!entry.refusal) this.done.push(Object.assign(entry, { final: true }));
      if (route === "answer") this.held.waiting -= 1;
      this.held.drop(item);
      if (this.shown === item) this.drawItem();
      this.held.recheck();
    };
    this.outbox.add("undo", { ...idsOf(item), reviewer: this.reviewer }, settled, item);
    this.bringBack(entry);
    drawStatus(this);
  }

  // Shows a case again as the reviewer left it, with their note and their request for a second opinion.
  bringBack({ item, note, second_opinion }) {
    item.second_opinion = Boolean(second_opinion);
    this.held.putFirst(item);
    this.drawItem();
    this.ui.note.value = note ?? "";
    this.ui.note.hidden = !note;
  }

  // It takes a second Enter, so that a typo makes no label.
  offerNewAnswer() {
    this.list.draw(0);
    this.say([`Press Enter again to add the new answer ${this.list.chosen.value}.`]);
  }

  askSecond() {
    this.ui.second.ariaPressed = this.ui.second.ariaPressed !== "true";
    this.say([this.ui.second.ariaPressed === "true" ? "A colleague will answer this case too." : "No second opinion."]);
  }

  openNote() {
    this.ui.note.hidden = false;
    this.ui.note.focus();
  }

  resetKeys() {
    this.list.resetKeys();
    this.drawItem(true);
  }

  // If it is the `same` item, only its answers start afresh.
  drawItem(same = false) {
    const { ui } = this;
    const item = (this.shown = this.held.items[0]);
    const active = document.activeElement;
    const follows = active === document.body || (this.root.contains(active) && !active.closest("[data-do], a"));
    ui.work.hidden = !item;
    ui.idle.hidden = Boolean(item);
    ui.work.dataset.item = item?.decision_id ?? "";
    if (item && !same) {
      this.#shownAt = performance.now();
      drawCase(ui, item);
    }
    this.#drawAnswers(item);
    if (follows || (this.root.contains(active) && !active.checkVisibility())) this.rest();
    if (item && !same) this.announce([...caseInWords(ui), ...(this.control ? [spoken(ui.control)] : this.list.inWords())]);
  }

  #drawAnswers(item) {
    const { control: holder, case: shownCase } = this.ui;
    const options = item && this.held.optionsOf(item);
    const draw = CONTROLS[options?.kind];
    this.list.show(draw ? null : item);
    holder.hidden = !draw;
    holder.replaceChildren();
    const desk = { answer: (...given) => this.answer(...given), rest: () => this.rest(), say: (...words) => this.say(words) };
    this.control = draw ? (draw({ holder, shownCase, item, options, ...desk }) ?? (() => undefined)) : null;
  }

  // Focus rests on the answers. There a screen reader passes keys on, where it would otherwise use them to browse.
  rest() {
    const { idle, control, choices } = this.ui;
    (!this.shown ? idle : this.control ? control : choices).focus({ preventScroll: true });
  }

  say(words) {
    this.ui.spoken.textContent = words.filter(Boolean).join(" ");
  }

  announce(words) {
    this.say([this.happened, ...words]);
    this.happened = "";
  }
}

export default function mount({ parentElement, data }) {
  const settings = JSON.stringify(data);
  const old = window.solviDesk;
  if (old?.settings === settings && parentElement.contains(old.root) && !old.closed) return;
  window.solviReleased = old && !old.closed ? old.close() : null;
  const root = element("div", "");
  root.innerHTML = data.frame;
  parentElement.replaceChildren(root);
  window.solviDesk = Object.assign(new Desk(root, data, (window.solviOutbox ??= new Outbox())), { settings });
}

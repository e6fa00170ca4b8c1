// The review desk. It holds a few claimed items ahead, so a key shows the next one at once, and every action names
// the item that was on screen. outbox.js, controls.js and keys.js are loaded before this.

const AHEAD = 12;
const GLANCE_MS = 250; // nobody reads a case faster; a lone key this early is a double tap
const RUN_MS = 400; // another key within this shows a deliberate run
const RENEW_MS = 120000;
const NEWS_MS = 3000;
const IDLE_MS = 300000;
const MOST_SPOKEN = 1500; // characters of a case that are read out; the rest is on the page

const keyOf = (item) => `${item.decision_id} ${item.question}`;
const idsOf = ({ decision_id, question, seen }) => ({ decision_id, question, seen });
const sameAnswer = (said, given) => (Array.isArray(given) ? String([...given].sort()) === String(String(said).split("; ").sort()) : said === given);
const plain = (text) => String(text).toLowerCase().replace(/[\s_-]+/g, " ").trim();

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const recordLink = (id) => Object.assign(element("a", "mono", id), { href: `/records?id=${id}` });

class Desk {
  items = []; // claimed; the first is on screen
  options = {};
  done = []; // what was answered or skipped here, for undo
  waiting = null;
  backlog = {};
  shownAt = 0;
  activeAt = performance.now();
  caughtUpAt = 0;
  running = false;
  suspect = false; // something was refused, so the items held ahead may no longer wait either
  doubt = null; // an early key's action, held back until another key confirms it
  choices = [];
  picked = 0;
  events = new AbortController();

  constructor(root, { reviewer, filter }, outbox) {
    Object.assign(this, { root, reviewer, filter, outbox });
    this.ui = Object.fromEntries([...root.querySelectorAll("[data-ref]")].map((node) => [node.dataset.ref, node]));
    const signal = this.events.signal;
    addEventListener("keydown", (event) => this.onKey(event), { capture: true, signal });
    addEventListener("pagehide", () => this.release(), { signal });
    root.addEventListener("click", (event) => this.onClick(event), { signal });
    this.ui.search.addEventListener("input", () => this.drawChoices(), { signal });
    this.ui.search.addEventListener("focus", () => this.catchUp(), { signal });
    outbox.listener = () => this.onSent();
    this.ui.keyEditor.addEventListener("toggle", () => this.drawKeyEditor(), { signal });
    this.drawRefusals();
    this.timer = setInterval(() => this.tick(), 1000);
    this.drawStatus();
    this.refill();
  }

  close() {
    this.events.abort();
    clearInterval(this.timer);
    return this.release();
  }

  release() {
    const items = [...this.items, ...(this.doubt ? [this.doubt.item] : [])].map(idsOf);
    return post("release", { reviewer: this.reviewer, items }, { keepalive: true }).catch(() => {});
  }

  tick() {
    if (!this.root.isConnected) return this.close();
    const since = performance.now() - this.filledAt;
    if (this.items.length ? since > RENEW_MS && performance.now() - this.activeAt < IDLE_MS : since > NEWS_MS) this.refill();
    else if (!document.hidden && performance.now() - Math.max(this.filledAt, this.caughtUpAt) > NEWS_MS) this.catchUp();
  }

  // Colleagues go on while a case is on screen: the count falls, and they add answers. Renamings wait for a refill.
  async catchUp() {
    const item = this.shown;
    const busy = () => this.filling || this.doubt || this.outbox.entries.length;
    if (!item || this.catchingUp) return;
    const [began, wasBusy] = [performance.now(), busy()];
    this.catchingUp = true;
    const request = { reviewer: this.reviewer, filter: this.filter, system: item.system, question: item.question };
    const reply = await post("news", request).then((response) => (response.ok ? response.json() : null)).catch(() => null);
    this.catchingUp = false;
    this.caughtUpAt = performance.now();
    if (!reply || this.events.signal.aborted) return;
    if (!wasBusy && !busy() && Math.max(this.activeAt, this.filledAt) < began) {
      this.backlog = reply.backlog;
      this.waiting = reply.backlog.waiting;
      this.drawCount();
    }
    const known = this.optionsOf(item);
    if (!reply.options || !item.takes_new_labels || !["choice", "labels"].includes(known.kind) || String(known.renames) !== String(reply.options.renames)) return;
    const added = reply.options.options.filter((value) => !known.options.includes(value));
    known.options.push(...added);
    if (!added.length || !this.shown || this.control) return;
    const chosen = this.choices[this.picked];
    this.drawChoices();
    const place = this.choices.findIndex((choice) => choice.value === chosen?.value);
    if (place >= 0) this.drawChoices(place);
  }

  async refill(take_back = false) {
    if (this.filling) return;
    this.filling = true;
    await window.solviReleased;
    const share = Math.min(AHEAD, Math.max(2, Math.ceil((this.waiting ?? 8) / 2))); // leave some for colleagues
    const held = [...this.items];
    const renew = this.suspect || performance.now() - (this.renewedAt ??= performance.now()) > RENEW_MS;
    this.suspect = false;
    const request = { reviewer: this.reviewer, filter: this.filter, items: renew ? held.map(idsOf) : [], take_back };
    const response = await post("claim", { ...request, limit: Math.max(0, share - held.length) }).catch(() => null);
    const reply = response?.ok ? await response.json().catch(() => null) : null;
    this.filling = false;
    this.filledAt = performance.now();
    this.offline = !reply;
    if (reply) {
      if (renew) {
        this.renewedAt = performance.now();
        const lost = held.filter((item) => !reply.kept.includes(keyOf(item)));
        this.items = this.items.filter((item, place) => !place || !lost.includes(item)); // the one on screen stays
        const given = lost.filter((item) => !this.items.includes(item) && ![this.doubt, ...this.done].some((entry) => entry?.item === item));
        if (given.length) post("release", { reviewer: this.reviewer, items: given.map(idsOf) }).catch(() => {});
      }
      const fresh = new Map(reply.items.map((item) => [keyOf(item), item])); // one that is held comes again if its facts changed
      this.items = this.items.map((item, place) => (place && fresh.get(keyOf(item))) || item);
      const unsent = this.outbox.entries.map((entry) => entry.body);
      const mine = new Set([...this.items, ...unsent, ...(this.doubt ? [this.doubt.item] : [])].map(keyOf));
      this.items.push(...reply.items.filter((item) => !mine.has(keyOf(item))));
      Object.assign(this.options, reply.options);
      this.backlog = reply.backlog;
      this.waiting = reply.backlog.waiting - this.outbox.entries.filter((entry) => entry.route === "answer").length;
      if (this.events.signal.aborted) return this.release();
      const short = (reply.items.length || renew) && this.items.length < Math.min(AHEAD, this.waiting / 2) - 3;
      if (short || this.suspect) this.refill();
    }
    if (this.shown !== this.items[0]) this.drawItem();
    this.drawStatus();
  }

  // Gets the true count, and drops the items ahead that went the same way, as when a whole batch was withdrawn.
  recheck() {
    this.suspect = true;
    this.refill();
  }

  onKey(event) {
    const { search, note, choices } = this.ui;
    const target = event.composedPath()[0];
    const elsewhere = target.closest?.("input, textarea, select, [role=listbox], [role=dialog], [role=tab]");
    if ((elsewhere && !this.root.contains(target)) || event.isComposing || !this.root.isConnected) return;
    if (target.matches?.("select") && !/^[1-9]$/.test(event.key)) return; // a key that was just set can be used at once
    if (/^(Enter| )$/.test(event.key) && target.matches?.("a, summary, button:not([tabindex='-1'])")) return;
    const command = event.ctrlKey || event.metaKey || event.altKey;
    const move = (by) => () => this.drawChoices((Math.max(this.picked, by < 0 ? 0 : -1) + by + this.choices.length) % this.choices.length);
    const take = (typed) => () => this.choices[this.picked] && this.answer(this.choices[this.picked], typed);
    let action;
    if (target === note) {
      if (event.key === "Enter" || event.key === "Escape") action = () => this.rest();
    } else if (this.control && (action = this.control(event))) {
      // The item's own control takes this key.
    } else if (this.control && target.matches?.("input, textarea")) {
      return;
    } else if (target === search && search.value) {
      const enter = this.picked < 0 && this.choices[0]?.isNew ? () => this.offerNewAnswer() : take(true);
      action = { ArrowDown: move(1), ArrowUp: move(-1), Enter: enter, Escape: () => this.drawItem(true) }[event.key];
    } else if (command) {
      if (event.key === "z" && !event.altKey) action = () => this.undo();
    } else if (/^[1-9]$/.test(event.key) && target !== search) {
      const keyed = this.choices.find((choice) => choice.keys?.includes(event.key));
      action = () => keyed && this.answer(keyed);
    } else {
      const find = () => search.focus();
      const keys = { ArrowLeft: () => this.undo(), ArrowRight: () => this.skip(), ".": () => this.openNote(), "?": () => this.askSecond(), "/": find };
      if (target === choices || target === search) Object.assign(keys, { ArrowDown: move(1), ArrowUp: move(-1), Enter: take(false) });
      action = { ...keys, Escape: () => this.rest() }[event.key];
      if (!action && /^\p{L}$/u.test(event.key) && this.shown && !this.control) {
        search.focus(); // the letter lands in the search box, and Streamlit's own shortcuts never see it
        event.stopPropagation();
      }
    }
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat || event.key.match(/Up|Down/)) action();
  }

  onClick(event) {
    const button = event.target.closest("button");
    if (button === this.ui.takeBack) this.refill(true);
    else if (button?.dataset.choice) this.answer(this.choices[button.dataset.choice]);
    else if (button?.dataset.do) this[{ note: "openNote", doubt: "askSecond" }[button.dataset.do] ?? button.dataset.do]();
    // After a click with the mouse, Enter must not press that button again.
    if (button && (document.activeElement === document.body || (event.detail && document.activeElement === button))) this.rest();
  }

  // Focus rests on the answers. There a screen reader passes keys on, where it would otherwise use them to browse.
  rest() {
    const { idle, control, choices } = this.ui;
    (!this.shown ? idle : this.control ? control : choices).focus({ preventScroll: true });
  }

  say(words) {
    this.ui.spoken.textContent = words.filter(Boolean).join(" ");
  }

  sayItem() {
    const { marks, reason, asks, control, case: shown } = this.ui;
    const spoken = (node) => (node.hidden ? "" : node.innerText.trim().replace(/[.\s]*\n\s*/g, ". ").slice(0, MOST_SPOKEN));
    const fields = [...shown.children].map((part) => (part.querySelector("[data-document]") ? "A document." : spoken(part).replace(/\.?$/, ".")));
    const keyed = this.choices.filter((choice) => choice.keys);
    const answers = this.control ? spoken(control) : keyed.map(({ keys, value }) => `${keys[0]}: ${value}.`).join(" ");
    const others = this.choices.length - keyed.length;
    this.say([this.happened, spoken(marks), ...fields, spoken(reason), spoken(asks), answers, !this.control && others && `Type to search ${others} ${keyed.length ? "more" : "answers"}.`]);
    this.happened = "";
  }

  // A label that is picked from the list is meant, even if the server no longer has it, as after the undo of its only use.
  answer({ value }, typed = false) {
    this.act("answer", { answer: value, new_label: Boolean(this.shown && this.takesNewLabels()) }, typed);
  }

  // It takes a second Enter, so that a typo makes no label.
  offerNewAnswer() {
    this.drawChoices(0);
    this.say([`Press Enter again to add the new answer ${this.choices[0].value}.`]);
  }

  skip() {
    this.act("skip", {}, false);
  }

  act(route, details, typed) {
    const item = this.shown;
    if (!item) return;
    this.activeAt = performance.now();
    const early = !typed && performance.now() - this.shownAt < GLANCE_MS;
    const note = this.ui.note.value.trim() || null;
    // Only a request that the reviewer saw can be withdrawn. With null, the server keeps whatever was asked for.
    const second_opinion = this.ui.second.ariaPressed === "true" || (item.second_opinion ? false : null);
    const entry = { item, route, ...details, note, second_opinion };
    this.items.shift();
    this.happened = route === "skip" ? "Skipped." : `Answered ${details.answer}.`;
    if (this.doubt) {
      clearTimeout(this.doubt.timer);
      this.commit(this.doubt);
    }
    this.running = early && (this.running || Boolean(this.doubt));
    this.doubt = early && !this.running ? entry : null;
    if (this.doubt) entry.timer = setTimeout(() => this.dropDoubt(), RUN_MS);
    else this.commit(entry);
    this.drawItem();
    this.drawStatus();
    if (this.items.length < AHEAD - 3) this.refill();
  }

  dropDoubt() {
    clearTimeout(this.doubt.timer);
    const entry = this.doubt;
    this.doubt = null;
    const hint = (this.happened = "That looked like a double tap, so this case is back.");
    this.bringBack(entry);
    this.drawStatus(hint);
  }

  commit(entry) {
    const { item, route, answer, new_label, note, second_opinion } = entry;
    const { options } = this.optionsOf(item);
    const labels = Array.isArray(answer) ? answer : this.optionsOf(item).kind === "choice" ? [answer] : [];
    if (new_label) options.push(...labels.filter((label) => !options.map(String).includes(String(label))));
    if (route === "answer") this.waiting -= 1;
    this.done = [...this.done.slice(-199), entry];
    const settled = (reply, refusal) => {
      Object.assign(entry, { systemSaid: reply.system_said, refusal });
      if (!refusal) return;
      this.done = this.done.filter((other) => other !== entry);
      this.recheck();
    };
    this.outbox.add(route, { ...idsOf(item), reviewer: this.reviewer, answer, new_label, note, second_opinion }, settled, item);
  }

  // The case is back at once, so that the next key corrects it. If the server refuses the undo, the case goes again.
  undo() {
    if (this.doubt) return this.dropDoubt();
    const entry = this.done.findLast((one) => !one.final);
    if (!entry) return;
    const { item, route } = entry;
    this.done = this.done.filter((other) => other !== entry);
    this.activeAt = performance.now();
    this.happened = "Taken back.";
    if (route === "answer") this.waiting += 1;
    const settled = (reply, refusal) => {
      if (!refusal) return;
      if (!entry.refusal) this.done.push(Object.assign(entry, { final: true }));
      if (route === "answer") this.waiting -= 1;
      this.items = this.items.filter((other) => other !== item);
      if (this.shown === item) this.drawItem();
      this.recheck();
    };
    this.outbox.add("undo", { ...idsOf(item), reviewer: this.reviewer }, settled, item);
    this.bringBack(entry);
    this.drawStatus();
  }

  // Shows a case again as the reviewer left it, with their note and their request for a second opinion.
  bringBack({ item, note, second_opinion }) {
    item.second_opinion = Boolean(second_opinion);
    this.items = [item, ...this.items.filter((other) => keyOf(other) !== keyOf(item))];
    this.drawItem();
    this.ui.note.value = note ?? "";
    this.ui.note.hidden = !note;
  }

  askSecond() {
    this.ui.second.ariaPressed = this.ui.second.ariaPressed !== "true";
    this.say([this.ui.second.ariaPressed === "true" ? "A colleague will answer this case too." : "No second opinion."]);
  }

  openNote() {
    this.ui.note.hidden = false;
    this.ui.note.focus();
  }

  onSent() {
    this.drawRefusals();
    if (!this.items.length && !this.outbox.entries.length) this.refill();
    this.drawStatus();
  }

  optionsOf(item) {
    return this.options[item.options];
  }

  drawItem(same = false) {
    const item = (this.shown = this.items[0]);
    const active = document.activeElement;
    const follows = active === document.body || (this.root.contains(active) && !active.closest("[data-do], a"));
    this.fill(item, same);
    if (follows || (this.root.contains(active) && !active.checkVisibility())) this.rest();
    if (item && !same) this.sayItem();
  }

  fill(item, same) {
    const { ui } = this;
    ui.work.hidden = !item;
    ui.idle.hidden = Boolean(item);
    ui.work.dataset.item = item?.decision_id ?? "";
    ui.search.value = "";
    this.control = this.keys = null;
    this.choices = [];
    if (!item) return;
    if (!same) {
      this.shownAt = performance.now();
      ui.case.innerHTML = item.case_html; // escaped by the server's templates
      ui.nearest.innerHTML = item.nearest_html;
      ui.cause.textContent = item.cause ? `${item.cause}.` : "";
      ui.why.textContent = item.why;
      ui.asks.textContent = item.asks;
      ui.marks.replaceChildren(...item.marks.map(([words, tone]) => element("span", `pill ${tone}`, words)));
      ui.marks.hidden = !item.marks.length;
      if (this.guidelines !== item.guidelines_html) ui.guidelines.innerHTML = this.guidelines = item.guidelines_html;
      ui.second.ariaPressed = item.second_opinion;
      ui.note.value = "";
      ui.note.hidden = true;
    }
    const options = this.optionsOf(item);
    const control = CONTROLS[options.kind];
    ui.search.hidden = ui.choices.hidden = Boolean(control);
    ui.control.hidden = !control;
    ui.control.replaceChildren();
    this.keys = control ? null : new NumberKeys(this.reviewer, options);
    ui.keyEditor.hidden = !this.keys?.name;
    this.drawKeyEditor();
    if (!control) return this.drawChoices();
    const answer = (value, typed = false) => this.answer({ value }, typed);
    this.control = control({ holder: ui.control, shownCase: ui.case, item, options, answer, rest: () => this.rest(), say: (...words) => this.say(words) }) ?? (() => undefined);
  }

  takesNewLabels() {
    return this.shown.takes_new_labels && ["choice", "labels"].includes(this.optionsOf(this.shown).kind);
  }

  matches(typed) {
    const { options } = this.optionsOf(this.shown);
    const chances = new Map(this.shown.candidates);
    const choice = (value) => ({ value, chance: chances.get(value) });
    if (!typed) {
      const keyed = new Map(); // two merged labels leave two keys for one label
      for (const [key, value] of this.keys.pairs([...chances.keys()])) keyed.set(value, [...(keyed.get(value) ?? []), key]);
      return [...[...keyed].map(([value, keys]) => ({ ...choice(value), keys })), ...options.filter((value) => !keyed.has(value)).map(choice)];
    }
    const wanted = plain(typed);
    const rank = (value) => (plain(value) === wanted ? 4 : 0) + (plain(value).startsWith(wanted) ? 1 : 0) + (chances.get(value) ?? 0);
    const found = options.filter((value) => wanted.split(" ").every((word) => plain(value).includes(word)));
    const choices = found.sort((a, b) => rank(b) - rank(a)).slice(0, 7).map(choice);
    const known = found.some((value) => plain(value) === wanted);
    return this.takesNewLabels() && !known ? [...choices, { value: typed, isNew: true }] : choices;
  }

  drawChoices(picked) {
    const { search, choices } = this.ui;
    const typed = search.value.trim();
    const { options } = this.optionsOf(this.shown);
    this.choices = this.matches(typed);
    this.picked = picked ?? (!typed || this.choices[0]?.isNew ? -1 : 0); // Enter alone gives no answer, and after a typo makes no label
    search.placeholder = `Type to search${options.length > 9 ? ` all ${options.length}` : ""}${this.takesNewLabels() ? ", or for a new answer" : ""}`;
    const buttons = this.choices.map(({ value, chance, isNew, keys }, place) => {
      const selected = place === this.picked;
      const hint = keys?.[0] ?? (selected || (isNew && !place) ? "Enter" : "↓");
      const name = element("span", "name", isNew ? `New answer: “${value}”${selected ? ". Press Enter to add it." : ""}` : String(value));
      const share = chance === undefined ? "" : `${Math.round(chance * 100)}%`;
      const likely = element("span", "soft small nowrap", value === this.shown.second ? `System 2 · ${share}` : share);
      const button = element("button", "button choice", element("kbd", "", hint), name, likely);
      Object.assign(button, { id: `choice-${place}`, role: "option", tabIndex: -1, ariaSelected: selected });
      button.dataset.choice = place;
      button.style.setProperty("--chance", `${(chance ?? 0) * 100}%`);
      return withDefinition(button, this.optionsOf(this.shown), value);
    });
    choices.replaceChildren(...buttons);
    if (this.picked > 0) buttons[this.picked].scrollIntoView({ block: "nearest" });
    else choices.scrollTop = 0;
    for (const owner of [search, choices]) {
      if (this.choices[this.picked]) owner.setAttribute("aria-activedescendant", `choice-${this.picked}`);
      else owner.removeAttribute("aria-activedescendant");
    }
  }

  drawKeyEditor() {
    const { keyEditor, keyPickers } = this.ui;
    if (!keyEditor.open || !this.keys) return;
    const changed = (key) => {
      this.drawChoices();
      this.drawKeyEditor();
      keyPickers.querySelectorAll("select")[key - 1].focus();
    };
    keyPickers.replaceChildren(...this.keys.pickers(changed));
  }

  resetKeys() {
    this.keys.reset();
    this.drawItem(true);
  }

  drawRefusals() {
    const listed = this.outbox.refused.map((entry) => entry.key).join();
    if (listed !== this.refusalsListed) this.ui.refusals.replaceChildren(...this.outbox.refused.map((entry) => this.refusalCard(entry)));
    this.refusalsListed = listed;
  }

  refusalCard(entry) {
    const { route, body, item, refusal } = entry;
    const action = (words, work) => {
      const button = element("button", "button small", words);
      button.addEventListener("click", () => {
        this.outbox.dismiss(entry);
        work?.();
        this.onSent();
      });
      return button;
    };
    const own = body.reviewer === this.reviewer; // someone else's answer may be the first of two opinions
    const what = route === "answer" ? `Your answer “${body.answer}”` : route === "skip" ? "Your skip" : "Your undo";
    const actions = route === "undo" || entry.closed || !own ? [] : [action("Send it again", () => this.outbox.add(route, body, undefined, item))];
    if (actions.length && item && this.optionsOf(item)) actions.push(action("Back to this case", () => this.bringBack({ item, ...body })));
    return element(
      "div",
      "notice bad stack tight",
      element("p", "", element("strong", "", `${own ? what : "An action"} was not saved.`), ` ${refusal}`),
      element("p", "small", recordLink(body.decision_id), item ? ` ${item.gist}` : ""),
      own && body.note ? element("p", "small", `Your note: ${body.note}`) : "",
      element("div", "row", ...actions, action("Dismiss")),
    );
  }

  drawCount() {
    const answered = this.done.filter((entry) => entry.route === "answer").length;
    this.ui.count.textContent = this.waiting === null ? "" : `${Math.max(0, this.waiting).toLocaleString("en")} waiting · ${answered} answered here`;
  }

  drawStatus(hint) {
    const { ui, outbox, backlog } = this;
    const unsent = outbox.entries.length + (this.doubt ? 1 : 0);
    const [words, tone] = outbox.failing
      ? [`${unsent} not saved yet. Retrying…`, "bad"]
      : outbox.refused.length ? [`${outbox.refused.length} not saved`, "bad"]
      : hint ? [hint, "warn"] : this.offline ? ["No connection. Retrying…", "bad"] : unsent ? ["Saving…", "plain"] : ["All saved", "good"];
    if (tone === "bad" && words !== ui.saving.textContent) this.say([words]);
    ui.saving.textContent = words;
    ui.saving.className = `pill ${tone}`;
    this.drawCount();
    for (const button of this.root.querySelectorAll("[data-do=undo]")) button.disabled = !this.done.some((entry) => !entry.final);
    ui.recent.replaceChildren(...this.done.slice(-3).reverse().map((entry) => this.recentLine(entry)));
    if (this.shown || this.waiting === null) return;
    const mine = backlog.skipped + backlog.held_by_me;
    const settled = !unsent && !this.filling;
    const others = Math.min(backlog.waiting - mine, backlog.held_by_others + backlog.meant_for_others);
    const title = !settled ? "Loading" : others > 0 ? `Others hold the remaining ${others}` : mine ? "Nothing new is waiting" : "Nothing is waiting";
    if (settled && (this.happened || title !== ui.idleTitle.textContent)) this.say([this.happened, `${title}.`]);
    if (settled) this.happened = "";
    ui.idleTitle.textContent = title;
    ui.takeBack.hidden = !settled || !mine;
    ui.takeBack.textContent = `Show the ${mine} that you skipped, answered before or hold elsewhere`;
  }

  recentLine({ item, route, answer, systemSaid }) {
    const blind = systemSaid == null ? "" : sameAnswer(systemSaid, answer) ? " The system had said the same." : ` The system had said “${systemSaid}”.`;
    const did = route === "skip" ? "skipped" : typeof answer === "object" ? "answered" : `answered “${answer}” to`;
    return element("div", "", `You ${did} case `, recordLink(item.decision_id), `.${blind}`);
  }
}

export default function mount({ parentElement, data }) {
  const settings = JSON.stringify(data);
  const old = window.solviDesk;
  if (old?.settings === settings && parentElement.contains(old.root) && !old.events.signal.aborted) return;
  window.solviReleased = old && !old.events.signal.aborted ? old.close() : null;
  const root = element("div", "");
  root.innerHTML = data.frame;
  parentElement.replaceChildren(root);
  window.solviDesk = Object.assign(new Desk(root, data, (window.solviOutbox ??= new Outbox())), { settings });
}

// The answers to a question with a list: the search box, the buttons, and the editor of their number keys.

const MOST_FOUND = 7;

const plain = (text) => String(text).toLowerCase().replace(/[\s_-]+/g, " ").trim();

class ChoiceList {
  choices = [];
  picked = 0; // -1 for none
  #item = null;
  #keys = null;

  constructor(ui, reviewer, held, signal) {
    Object.assign(this, { ui, reviewer, held });
    ui.search.addEventListener("input", () => this.draw(), { signal });
    ui.keyEditor.addEventListener("toggle", () => this.#drawKeyEditor(), { signal });
  }

  get chosen() {
    return this.choices[this.picked];
  }

  get #options() {
    return this.held.optionsOf(this.#item);
  }

  // Without an item, the list is put away.
  show(item) {
    const { search, choices, keyEditor } = this.ui;
    this.#item = item;
    this.#keys = item && new NumberKeys(this.reviewer, this.#options);
    this.choices = [];
    search.value = "";
    search.hidden = choices.hidden = !item;
    keyEditor.hidden = !this.#keys?.name;
    this.#drawKeyEditor();
    this.draw();
  }

  withKey(key) {
    return this.choices.find((choice) => choice.keys?.includes(key));
  }

  move(by) {
    this.draw((Math.max(this.picked, by < 0 ? 0 : -1) + by + this.choices.length) % this.choices.length);
  }

  // After labels were added. What was picked stays picked.
  refresh() {
    const value = this.chosen?.value;
    this.draw();
    const place = this.choices.findIndex((choice) => choice.value === value);
    if (place >= 0) this.draw(place);
  }

  resetKeys() {
    this.#keys.reset();
  }

  inWords() {
    const keyed = this.choices.filter((choice) => choice.keys).map(({ keys, value }) => `${keys[0]}: ${value}.`);
    const others = this.choices.length - keyed.length;
    return [...keyed, others && `Type to search ${others} ${keyed.length ? "more" : "answers"}.`];
  }

  draw(picked) {
    if (!this.#item) return;
    const { search, choices } = this.ui;
    const typed = search.value.trim();
    const count = this.#options.options.length;
    this.choices = this.#matches(typed);
    this.picked = picked ?? (!typed || this.choices[0]?.isNew ? -1 : 0); // Enter alone gives no answer, and after a typo makes no label
    search.placeholder = `Type to search${count > 9 ? ` all ${count}` : ""}${takesNewLabels(this.#item, this.#options) ? ", or for a new answer" : ""}`;
    choices.replaceChildren(...this.choices.map((choice, place) => this.#button(choice, place)));
    if (this.picked > 0) choices.children[this.picked].scrollIntoView({ block: "nearest" });
    else choices.scrollTop = 0;
    for (const owner of [search, choices]) {
      if (this.chosen) owner.setAttribute("aria-activedescendant", `choice-${this.picked}`);
      else owner.removeAttribute("aria-activedescendant");
    }
  }

  #matches(typed) {
    const { options } = this.#options;
    const chances = new Map(this.#item.candidates);
    const choice = (value) => ({ value, chance: chances.get(value) });
    if (!typed) {
      const keyed = new Map(); // two merged labels leave two keys for one label
      for (const [key, value] of this.#keys.pairs([...chances.keys()])) keyed.set(value, [...(keyed.get(value) ?? []), key]);
      return [...[...keyed].map(([value, keys]) => ({ ...choice(value), keys })), ...options.filter((value) => !keyed.has(value)).map(choice)];
    }
    const wanted = plain(typed);
    const rank = (value) => (plain(value) === wanted ? 4 : 0) + (plain(value).startsWith(wanted) ? 1 : 0) + (chances.get(value) ?? 0);
    const found = options.filter((value) => wanted.split(" ").every((word) => plain(value).includes(word)));
    const choices = found.sort((a, b) => rank(b) - rank(a)).slice(0, MOST_FOUND).map(choice);
    const known = found.some((value) => plain(value) === wanted);
    return takesNewLabels(this.#item, this.#options) && !known ? [...choices, { value: typed, isNew: true }] : choices;
  }

  #button({ value, chance, isNew, keys }, place) {
    const selected = place === this.picked;
    const key = keys?.[0] ?? (selected || (isNew && !place) ? "Enter" : "↓");
    const name = element("span", "name", isNew ? `New answer: “${value}”${selected ? ". Press Enter to add it." : ""}` : String(value));
    const share = chance === undefined ? "" : `${Math.round(chance * 100)}%`;
    const likely = element("span", "soft small nowrap", value === this.#item.second ? `System 2 · ${share}` : share);
    const button = element("button", "button choice", element("kbd", "", key), name, likely);
    Object.assign(button, { id: `choice-${place}`, role: "option", tabIndex: -1, ariaSelected: selected });
    button.dataset.choice = place;
    button.style.setProperty("--chance", `${(chance ?? 0) * 100}%`);
    return withDefinition(button, this.#options, value);
  }

  #drawKeyEditor() {
    const { keyEditor, keyPickers } = this.ui;
    if (!keyEditor.open || !this.#keys) return;
    const changed = (key) => {
      this.draw();
      this.#drawKeyEditor();
      keyPickers.querySelectorAll("select")[key - 1].focus();
    };
    keyPickers.replaceChildren(...this.#keys.pickers(changed));
  }
}

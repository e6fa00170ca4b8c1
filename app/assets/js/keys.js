// Which number key gives which label. A key that has been given to a label stays with it, whatever labels come and go.

const DIGITS = [..."123456789"];

class NumberKeys {
  // `options` is what the server sent for a question. Without a `keyset`, as for a dispute, nothing is remembered.
  constructor(reviewer, { options, keyset, renames, common = [] }) {
    Object.assign(this, { options, common, name: keyset && `solvi-keys ${JSON.stringify([reviewer, keyset])}` });
    const { fixed = {}, usual = [] } = JSON.parse((this.name && localStorage[this.name]) || "{}");
    const today = new Map(renames);
    const renamed = (label) => today.get(String(label)) ?? label;
    this.fixed = Object.fromEntries(Object.entries(fixed).map(([key, label]) => [key, renamed(label)]));
    this.usual = usual.map(renamed);
    this.#complete();
  }

  get many() {
    return this.options.length > DIGITS.length;
  }

  // In a short list, each label takes the lowest key that was never given. The key of a label that is gone stays idle.
  #complete() {
    if (this.many) this.usual = [...new Set([...this.usual, ...this.common, ...this.options])].slice(0, 2 * DIGITS.length);
    for (const label of this.many ? [] : this.options) {
      const free = DIGITS.find((key) => !(key in this.fixed));
      if (free && !Object.values(this.fixed).includes(label)) this.fixed[free] = label;
    }
    if (this.name) localStorage[this.name] = JSON.stringify({ fixed: this.fixed, usual: this.usual });
  }

  // Pairs of key and label. In a long list, the free keys go to the likeliest labels. A case without any, such as a
  // spot check, gets the usual ones, which are the same for every case and so give nothing away.
  pairs(likeliest) {
    const taken = Object.values(this.fixed);
    const pool = !this.many ? [] : likeliest.length ? likeliest : this.usual;
    const spare = pool.filter((label) => this.options.includes(label) && !taken.includes(label));
    return DIGITS.map((key) => [key, this.fixed[key] ?? spare.shift()]).filter(([, label]) => this.options.includes(label));
  }

  // If the label had another key, the two keys swap. Without a label, the key is free again.
  set(key, label) {
    const former = DIGITS.find((other) => label !== undefined && this.fixed[other] === label);
    const changed = { ...this.fixed, ...(former && { [former]: this.fixed[key] }), [key]: label };
    this.fixed = Object.fromEntries(Object.entries(changed).filter(([, one]) => one !== undefined));
    this.#complete();
  }

  reset() {
    Object.assign(this, { fixed: {}, usual: [] });
    this.#complete();
  }

  // One select box for each key. `changed` is called with the key that was set.
  pickers(changed) {
    return DIGITS.map((key) => {
      const labels = this.options.map((label, place) => new Option(label, place, false, label === this.fixed[key]));
      const select = element("select", "", new Option(this.many ? "Likeliest" : "None", ""), ...labels);
      select.ariaLabel = `Key ${key}`;
      select.addEventListener("change", () => {
        this.set(key, this.options[select.value]);
        changed(key);
      });
      return element("label", "", element("kbd", "", key), select);
    });
  }
}

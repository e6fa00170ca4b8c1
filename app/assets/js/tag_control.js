// The control for a set of tags. It opens with the likeliest set ticked, and the doubtful tags next to those.

function tagPicker({ holder, item, options, answer, rest, say }) {
  const names = options.options.map(String);
  const chances = new Map(item.tags);
  const tagsOf = (written) => String(written ?? "").split("; ");
  const suggested = tagsOf(item.candidates[0]?.[0]);
  const picked = new Set(names.filter((name) => suggested.includes(name)));
  // A few tags keep their keys from case to case. Of many, those that matter for this case get the keys.
  const many = names.length > DIGITS.length;
  const offered = [...picked, ...chances.keys(), ...(item.disputed ?? []).flatMap(tagsOf)].filter((name) => names.includes(name));
  let listed = [...new Set([...(many ? offered : []), ...names])];
  const search = Object.assign(entry(`Type to find ${many ? `any of ${names.length} tags` : "a tag"}${item.takes_new_labels ? ", or to add one" : ""}`), { maxLength: 200 });
  const list = element("div", "stack tight tag-list");
  const done = element("div", "stack tight");
  let shown = [];
  let cursor = -1;

  const typed = () => search.value.trim();
  const save = () => answer([...picked]);
  function toggle(name) {
    if (!picked.delete(name)) picked.add(name);
    // One that was found by typing comes into sight, after those whose keys the reviewer may be about to press.
    const place = many ? Math.min(new Set(offered).size, DIGITS.length) : listed.length;
    if (typed() && !listed.slice(0, place).includes(name)) listed = [...new Set([...listed.slice(0, place), name, ...listed])];
    if (search.value) cursor = -1;
    search.value = "";
    draw();
    rest();
    say(picked.size ? `Picked: ${[...picked].join(", ")}.` : "Nothing is picked.");
  }
  function matches() {
    const wanted = plain(typed());
    const rank = (name) => 4 * (plain(name) === wanted) + plain(name).startsWith(wanted) + (chances.get(name) ?? 0);
    const found = listed.filter((name) => wanted.split(" ").every((word) => plain(name).includes(word)));
    const isNew = item.takes_new_labels && !found.some((name) => plain(name) === wanted) && !typed().includes(";") && !["none", NOT_STATED].includes(wanted);
    return [...found.sort((a, b) => rank(b) - rank(a)).slice(0, 7), ...(isNew ? [typed()] : [])];
  }
  const isKnown = (name) => listed.includes(name);
  function draw() {
    shown = typed() ? matches() : listed;
    const buttons = shown.map((name, place) => {
      const key = typed() ? (place === cursor ? "Enter" : "↓") : (DIGITS[place] ?? "↓");
      const words = isKnown(name) ? name : `New tag: “${name}”${place === cursor ? ". Press Enter to add it." : ""}`;
      const button = withDefinition(keyButton(key, words, () => toggle(name)), options, name);
      if (chances.has(name)) button.append(element("span", "soft small nowrap", `${Math.round(100 * chances.get(name))}%`));
      if (picked.has(name)) button.append(element("span", "pill by-s1", "✓"));
      button.style.setProperty("--chance", `${100 * (chances.get(name) ?? 0)}%`);
      button.classList.toggle("cursor", place === cursor);
      return Object.assign(button, { role: "checkbox", tabIndex: -1, ariaChecked: picked.has(name) });
    });
    list.replaceChildren(...(buttons.length ? buttons : [hint("No tag matches. Esc goes back to the list.")]));
    done.hidden = Boolean(typed());
    done.replaceChildren(keyButton("Enter", picked.size ? "Save these" : "None of these", save), keyButton("0", "Not stated", () => answer(NOT_STATED)));
  }
  function point(place) {
    cursor = place;
    draw();
    const name = shown[cursor];
    (list.children[cursor] ?? list.firstChild)?.scrollIntoView({ block: "nearest" });
    if (name) say(isKnown(name) ? `${name}, ${picked.has(name) ? "picked" : "not picked"}.` : `Press Enter to add the new tag ${name}.`);
  }
  const move = (by) => () => shown.length && point((Math.max(cursor, by < 0 ? 0 : -1) + by + shown.length) % shown.length);
  const arrows = { ArrowDown: move(1), ArrowUp: move(-1) };
  // A new tag takes a second Enter, so that a typo makes none.
  const take = () => (!typed() ? rest() : cursor < 0 ? shown.length && point(0) : toggle(shown[cursor]));
  function leave() {
    search.value = "";
    point(-1);
    rest();
  }
  search.addEventListener("input", () => point(typed() && isKnown(matches()[0]) ? 0 : -1));
  holder.append(hint("Pick all that apply."), search, list, done);
  draw();

  return (event) => {
    if (isTyping(event) || (typed() && ["Enter", "Escape"].includes(event.key))) return keysOf({ ...arrows, Enter: take, Escape: leave })(event);
    if (isBare(event) && /^\p{L}$/u.test(event.key)) return () => typeInto(search, event.key);
    const digits = typed() ? [] : listed.slice(0, DIGITS.length).map((name, place) => [DIGITS[place], () => toggle(name)]);
    const space = () => cursor >= 0 && toggle(shown[cursor]);
    return keysOf({ ...Object.fromEntries(digits), ...arrows, " ": space, "/": () => search.focus(), 0: () => answer(NOT_STATED), Enter: save })(event);
  };
}

CONTROLS.labels = tagPicker;

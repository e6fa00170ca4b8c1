// Review controls for answers that are not one of a list. Each draws into `holder` and returns a key handler, which
// gives the action for a key, or nothing to leave the key to the desk.

const NOT_STATED = "not stated";
const REQUIRED = { required: true, pattern: ".*\\S.*" };
const MOST_CONTEXT = 80; // characters that may be added to tell a quote from its repeats

function keyButton(key, words, action, className = "button choice") {
  const button = element("button", className, element("kbd", "", key), element("span", "name", words));
  button.addEventListener("click", () => action());
  return button;
}

function entry(label) {
  return Object.assign(element("input", ""), { type: "text", ariaLabel: label, placeholder: label, autocomplete: "off" });
}

// Either decimal mark does. The browser's own number box drops the keys that it dislikes, and so turns 9,5 into 95.
const numberIn = (box) => (/^-?(\d+[.,]?\d*|[.,]\d+)$/.test(box.value.trim()) ? Number(box.value.replace(",", ".")) : NaN);

function numberProblem(box, least = -Infinity, most = Infinity) {
  const typed = box.value.trim();
  if (!typed) return "";
  if (!Number.isFinite(numberIn(box))) return "Type a number, such as 1250 or 12.5.";
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(typed)) return `Type ${typed.replace(",", "")} or ${typed.replace(",", ".")}.`;
  return numberIn(box) < least ? `The least is ${least}.` : numberIn(box) > most ? `The most is ${most}.` : "";
}

// Puts what a label means under its name.
function withDefinition(button, options, label) {
  const text = new Map(options.definitions).get(String(label));
  if (text) button.querySelector(".name").append(element("span", "definition soft small", text));
  return button;
}

const hint = (words) => element("p", "soft small", words);
const isTyping = (event) => event.composedPath()[0].matches?.("input");
const isBare = (event) => !(event.ctrlKey || event.metaKey || event.altKey);
const keysOf = (keys) => (event) => (isBare(event) && Object.hasOwn(keys, event.key) ? keys[event.key] : undefined);

// Rankings: digits, or the arrows and Space, pick from the options.
function ranking({ holder, options, answer, say }) {
  const names = options.options.map(String);
  let picked = [];
  let cursor = -1;
  const complete = () => picked.length >= names.length - 1;
  const save = () => complete() && answer([...new Set([...picked, ...names])]);
  const toggle = (name) => {
    picked = picked.includes(name) ? picked.filter((other) => other !== name) : [...picked, name];
    draw();
    say(picked.length ? `Picked: ${picked.join(", ")}.` : "Nothing is picked.");
  };
  const move = (by) => () => {
    cursor = (Math.max(cursor, by < 0 ? 0 : -1) + by + names.length) % names.length;
    draw();
    say(`${names[cursor]},`, picked.includes(names[cursor]) ? "picked." : "not picked.");
  };
  function draw() {
    const buttons = names.map((name, place) => {
      const button = withDefinition(keyButton(place < 9 ? place + 1 : "↓", name, () => toggle(name)), options, name);
      const rank = picked.indexOf(name) + 1;
      if (rank) button.append(element("span", "pill by-s1", `Place ${rank}`));
      button.classList.toggle("cursor", place === cursor);
      return Object.assign(button, { role: "checkbox", tabIndex: -1, ariaChecked: rank > 0 });
    });
    const done = keyButton("Enter", "Save this order", save);
    done.disabled = !complete();
    const how = "Pick them in order, the first one first. Pick one again to take it out.";
    const focused = holder.contains(document.activeElement);
    holder.replaceChildren(hint(how), ...buttons, done, keyButton("N", "Not stated", () => answer(NOT_STATED)));
    if (focused) holder.focus({ preventScroll: true });
  }
  draw();
  return keysOf({
    ...Object.fromEntries(names.slice(0, 9).map((name, place) => [place + 1, () => toggle(name)])),
    " ": () => cursor >= 0 && toggle(names[cursor]),
    ArrowDown: move(1),
    ArrowUp: move(-1),
    Enter: save,
    n: () => answer(NOT_STATED),
  });
}

function typeInto(box, key) {
  box.focus();
  document.execCommand("insertText", false, key);
}

// Numbers, ranges and texts: typing starts in the first box, Enter goes on and saves.
function typedIn({ holder, answer, rest }, boxes, starts, read, extra = {}, problem = () => "") {
  const isValid = (box) => {
    box.setCustomValidity(problem(box));
    return box.reportValidity();
  };
  const save = () => boxes.every(isValid) && answer(read(), true);
  for (const box of boxes) box.addEventListener("input", () => box.setCustomValidity(""));
  holder.append(...boxes, keyButton("Enter", "Save", save));
  return (event) => {
    const next = boxes[boxes.indexOf(event.composedPath()[0]) + 1];
    if (event.key === "Enter") return next && !next.value ? () => next.focus() : save;
    if (isTyping(event)) return event.key === "Escape" ? rest : undefined;
    if (!isBare(event) || !starts.test(event.key)) return keysOf(extra)(event);
    return () => typeInto(boxes[0], event.key);
  };
}

function range(desk) {
  const [min, max] = desk.options.options;
  const [low, high] = ["From", "To (blank: the same)"].map(entry);
  Object.assign(low, REQUIRED);
  const problem = (box) => numberProblem(box, box === high ? numberIn(low) : min, max);
  const none = () => desk.answer(NOT_STATED);
  const keys = typedIn(desk, [low, high], /^[\d-]$/, () => [low, high.value.trim() ? high : low].map(numberIn), { n: none }, problem);
  desk.holder.append(keyButton("N", "Not stated", none));
  return keys;
}

// The estimate takes a key of its own, so that Enter on an empty box gives no answer.
function number(desk) {
  const box = Object.assign(entry("The number"), REQUIRED);
  const [estimate, chance] = desk.item.candidates[0] ?? [];
  const keys = { n: () => desk.answer(NOT_STATED) };
  if (estimate !== undefined) {
    keys.e = () => desk.answer(estimate);
    const from = estimate === desk.item.second ? "System 2" : `${Math.round(100 * chance)}% sure`;
    const button = keyButton("E", `Estimate: ${estimate}`, keys.e);
    button.append(element("span", "soft small nowrap", from));
    desk.holder.append(button);
  }
  const handler = typedIn(desk, [box], /^[\d-]$/, () => numberIn(box), keys, numberProblem);
  desk.holder.append(keyButton("N", "Not stated", keys.n), hint(`Give the number as exactly as you can. The system is right within ${desk.options.options[0]} of it.`));
  return handler;
}

function freeText(desk) {
  const box = Object.assign(entry("Your answer"), REQUIRED);
  return typedIn(desk, [box], /^[\p{L}\p{N}{["]$/u, () => box.value);
}

function offsetIn(page, node, at) {
  const before = new Range();
  before.setStart(page, 0);
  before.setEnd(node, at);
  return before.toString().length;
}

// Where the words that are selected in a document start and end, if any are.
function selectedIn(page) {
  const chosen = getSelection().rangeCount && getSelection().getRangeAt(0);
  if (!chosen || chosen.collapsed || !page.contains(chosen.commonAncestorContainer)) return null;
  return [offsetIn(page, chosen.startContainer, chosen.startOffset), offsetIn(page, chosen.endContainer, chosen.endOffset)];
}

// A span is always cut from the document itself: by the mouse, by a search, or sentence by sentence.
function span({ holder, shownCase, answer, rest, say }) {
  const page = shownCase.querySelector("[data-document]") ?? element("div", "");
  const text = page.textContent;
  const stops = [0, ...[...text.matchAll(/[.;:!?。]\s+|\n\s*/g)].map((found) => found.index + found[0].length), text.length];
  const inWord = (at) => /^(?:[\p{L}\p{N}]{2}|\d[.,])$/u.test(text.slice(Math.max(at - 1, 0), at + 1)) && !/^[\u0e00-\u0eff\u2e80-\ud7ff]/.test(text[at]);
  const inside = (at) => (inWord(at) && !/^[.,](?!\d)/.test(text.slice(at, at + 2))) || /^\d[.,]\d$/.test(text.slice(at - 2, at + 1));
  const find = entry("Find words in the document");
  const preview = Object.assign(element("blockquote", "picked small"), { tabIndex: 0 });
  const kept = [];
  let start = 0;
  let end = 0;

  function select(from, to) {
    while (inside(from)) from -= 1;
    while (inside(to)) to += 1;
    [start, end] = [from, to];
    const mark = element("mark", "", text.slice(start, end));
    page.replaceChildren(text.slice(0, start), mark, text.slice(end));
    const top = mark.offsetTop - page.scrollTop;
    if (top < 0 || top > page.clientHeight - 40) page.scrollTop = mark.offsetTop - page.clientHeight / 4;
    preview.textContent = quotes().join(" […] ") || "Nothing is selected.";
    use.disabled = !quotes().length;
    say(preview.textContent);
  }
  // Only the words are sent, so a repeated quote grows until it is first found where it was selected.
  function anchored() {
    let from = start;
    if (start === end) return "";
    while (from > 0 && (text.indexOf(text.slice(from, end).trim()) < from || inside(from) || /[\udc00-\udfff]/.test(text[from]))) {
      if (start - --from > MOST_CONTEXT) return text.slice(start, end).trim();
    }
    return text.slice(from, end).trim();
  }
  const quotes = () => [...new Set([...kept, anchored()])].filter(Boolean);
  const after = (at) => stops.find((stop) => stop > at) ?? text.length;
  const before = (at) => stops.findLast((stop) => stop < at) ?? 0;
  function search(from) {
    const words = find.value.trim().split(/\s+/).map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
    const hits = words[0] ? [...text.matchAll(new RegExp(words.join("\\s+"), "gi"))] : [];
    const hit = hits.find((found) => found.index >= from) ?? hits[0];
    if (hit) select(before(hit.index + 1), after(hit.index + hit[0].length - 1));
  }
  const save = () => quotes().length && answer(quotes());
  const keep = () => {
    kept.push(anchored());
    select(end, end);
  };
  const use = keyButton("1", "This passage", save);
  find.addEventListener("input", () => search(0));
  page.addEventListener("mouseup", () => {
    const places = selectedIn(page);
    if (places) select(...places);
  });
  holder.append(
    preview,
    use,
    keyButton("2", "Not stated", () => answer(NOT_STATED)),
    keyButton("+", "Keep it, and add another", keep),
    find,
    hint("Select with the mouse, or: ↑ ↓ move by a sentence, Shift with ↑ ↓ resizes, / finds words (↓ next, Enter done)."),
  );
  const marked = page.querySelector("mark");
  select(marked ? offsetIn(page, marked, 0) : 0, marked ? offsetIn(page, marked, marked.childNodes.length) : 0);

  return (event) => {
    if (isTyping(event)) return keysOf({ ArrowDown: () => search(end), Enter: rest, Escape: rest })(event);
    const moves = event.shiftKey
      ? { ArrowDown: () => select(start, after(end)), ArrowUp: () => before(end) > start && select(start, before(end)) }
      : { ArrowDown: () => end < text.length && select(end, after(end)), ArrowUp: () => start && select(before(start), start) };
    const none = () => answer(NOT_STATED);
    return keysOf({ ...moves, 1: save, Enter: save, 2: none, n: none, "+": keep, "/": () => find.select() || find.focus() })(event);
  };
}

const CONTROLS = { ranking, range, number, text: freeText, span };

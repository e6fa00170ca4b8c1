// The review control for a field. The box holds the answer: a candidate, words selected in the document, or typing.
// Digits type, and never pick, so that an amount cannot answer this case and the next ones by accident.

function fieldValue({ holder, shownCase, item, options, answer, rest, say }) {
  const page = shownCase.querySelector("[data-document]") ?? element("div", "");
  const text = page.textContent;
  const [, holds, decimal, dayFirst] = options.options;
  const box = Object.assign(entry(`The ${holds}`), { required: true, pattern: holds === "text" ? ".*\\S.*" : ".*\\p{Nd}.*" });
  const offered = item.offered ?? [];
  let cursor = -1;

  function mark(places) {
    const pieces = [];
    let done = 0;
    for (const [start, end] of places.toSorted((a, b) => a[0] - b[0])) {
      if (start < done) continue;
      pieces.push(text.slice(done, start), element("mark", start === places[0][0] ? "" : "again", text.slice(start, (done = end))));
    }
    page.replaceChildren(...pieces, text.slice(done));
    const first = page.querySelector("mark:not(.again)");
    const top = first ? first.offsetTop - page.scrollTop : 0;
    if (top < 0 || top > page.clientHeight - 40) page.scrollTop = first.offsetTop - page.clientHeight / 2;
  }
  function point(at, places = offered[at]?.places ?? []) {
    cursor = at;
    buttons.forEach((button, place) => button.classList.toggle("cursor", place === at));
    mark(places);
  }
  function pick(at) {
    if (!offered[at]) return;
    box.value = offered[at].value;
    point(at);
    say(`${box.value}, in: ${offered[at].line}`);
  }
  const buttons = offered.map(({ value, line, chance, second }) => {
    const button = keyButton("↓", value, () => answer(value));
    if (line !== value) button.querySelector(".name").append(element("span", "definition soft small", line));
    button.append(element("span", "soft small nowrap", `${second ? "System 2 · " : ""}${Math.round(100 * chance)}%`));
    return button;
  });
  const save = () => box.reportValidity() && answer(box.value.trim(), true);
  const none = () => answer(NOT_STATED);
  const type = (key) => () => {
    box.focus();
    box.select();
    if (key) document.execCommand("insertText", false, key);
  };
  box.addEventListener("input", () => point(-1));
  page.addEventListener("mouseup", () => {
    const places = selectedIn(page);
    if (!places) return;
    const words = text.slice(...places).replace(/\s+/g, " ").trim();
    // A candidate's place may be read otherwise than is usual, as an American date is among European ones.
    const at = offered.findIndex((each) => each.places.some((place) => text.slice(...place) === words));
    box.value = offered[at]?.value ?? words;
    point(at, [places]);
    say(box.value);
  });
  const doubt = {
    number: `${decimal === "." ? "1,250" : "1.250"} is read as 1250.`,
    date: `01/02/2024 is read as ${dayFirst ? "1 February" : "2 January"}.`,
  };
  holder.append(
    ...buttons,
    box,
    keyButton("Enter", "Save what is in the box", save),
    keyButton("N", "Not stated", none),
    hint(`${offered.length ? "↑ ↓ pick a candidate. Or select" : "Select"} the value in the document, or type it: a digit or / starts. ${doubt[holds] ?? ""}`),
  );
  if (item.candidates[0]?.[0] === NOT_STATED) point(-1);
  else pick(0);

  const keys = { ArrowDown: () => pick(cursor + 1), ArrowUp: () => pick(Math.max(cursor - 1, 0)), Enter: save };
  return (event) => {
    if (isTyping(event)) return keysOf({ ...keys, Escape: rest })(event);
    if (isBare(event) && /^[\d-]$/.test(event.key)) return type(event.key);
    return keysOf({ ...keys, n: none, "/": type() })(event);
  };
}

CONTROLS.field = fieldValue;

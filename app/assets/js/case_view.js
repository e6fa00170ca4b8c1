// The case on the desk: on screen, and as a screen reader says it.

const MOST_SPOKEN = 1500; // characters of a case that are read out; the rest is on the page

function drawCase(ui, item) {
  ui.case.innerHTML = item.case_html; // escaped by the server's templates
  ui.nearest.innerHTML = item.nearest_html;
  ui.cause.textContent = item.cause ? `${item.cause}.` : "";
  ui.why.textContent = item.why;
  ui.asks.textContent = item.asks;
  ui.marks.replaceChildren(...item.marks.map(([words, tone]) => element("span", `pill ${tone}`, words)));
  ui.marks.hidden = !item.marks.length;
  // Guidelines that stay the same are not drawn again, so they stay open or shut.
  if (ui.guidelines.source !== item.guidelines_html) ui.guidelines.innerHTML = ui.guidelines.source = item.guidelines_html;
  ui.second.ariaPressed = item.second_opinion;
  ui.note.value = "";
  ui.note.hidden = true;
}

const spoken = (node) => (node.hidden ? "" : node.innerText.trim().replace(/[.\s]*\n\s*/g, ". ").slice(0, MOST_SPOKEN));

function caseInWords({ marks, reason, asks, case: shown }) {
  const fields = [...shown.children].map((part) => (part.querySelector("[data-document]") ? "A document." : spoken(part).replace(/\.?$/, ".")));
  return [spoken(marks), ...fields, spoken(reason), spoken(asks)];
}

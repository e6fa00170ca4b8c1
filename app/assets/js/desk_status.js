// What the desk says about the work: how many wait, whether all is saved, what was refused, and the latest answers.

const sameAnswer = (said, given) => (Array.isArray(given) ? String([...given].sort()) === String(String(said).split("; ").sort()) : said === given);

function drawCount({ ui, done, held: { waiting } }) {
  const answered = done.filter((entry) => entry.route === "answer").length;
  ui.count.textContent = waiting === null ? "" : `${Math.max(0, waiting).toLocaleString("en")} waiting · ${answered} answered here`;
}

// A `hint` takes the place of "All saved".
function drawStatus(desk, hint) {
  const { ui, outbox, held, done } = desk;
  const unsent = outbox.entries.length + (desk.doubt ? 1 : 0);
  const [words, tone] = outbox.failing
    ? [`${unsent} not saved yet. Retrying…`, "bad"]
    : outbox.refused.length ? [`${outbox.refused.length} not saved`, "bad"]
    : hint ? [hint, "warn"] : held.offline ? ["No connection. Retrying…", "bad"] : unsent ? ["Saving…", "plain"] : ["All saved", "good"];
  if (tone === "bad" && words !== ui.saving.textContent) desk.say([words]);
  ui.saving.textContent = words;
  ui.saving.className = `pill ${tone}`;
  drawCount(desk);
  for (const button of desk.root.querySelectorAll("[data-do=undo]")) button.disabled = !done.some((entry) => !entry.final);
  ui.recent.replaceChildren(...done.slice(-3).reverse().map(recentLine));
  if (!desk.shown && held.waiting !== null) drawIdle(desk, !unsent && !held.filling);
}

function drawIdle(desk, settled) {
  const { ui, held: { backlog } } = desk;
  const mine = backlog.skipped + backlog.held_by_me;
  const others = Math.min(backlog.waiting - mine, backlog.held_by_others + backlog.meant_for_others);
  const title = !settled ? "Loading" : others > 0 ? `Others hold the remaining ${others}` : mine ? "Nothing new is waiting" : "Nothing is waiting";
  if (settled && (desk.happened || title !== ui.idleTitle.textContent)) desk.announce([`${title}.`]);
  ui.idleTitle.textContent = title;
  ui.takeBack.hidden = !settled || !mine;
  ui.takeBack.textContent = `Show the ${mine} that you skipped, answered before or hold elsewhere`;
}

function recentLine({ item, route, answer, systemSaid }) {
  const blind = systemSaid == null ? "" : sameAnswer(systemSaid, answer) ? " The system had said the same." : ` The system had said “${systemSaid}”.`;
  const did = route === "skip" ? "skipped" : typeof answer === "object" ? "answered" : `answered “${answer}” to`;
  return element("div", "", `You ${did} case `, recordLink(item.decision_id), `.${blind}`);
}

function drawRefusals(desk) {
  const { ui: { refusals }, outbox: { refused } } = desk;
  const listed = refused.map((entry) => entry.key).join();
  if (listed !== refusals.listed) refusals.replaceChildren(...refused.map((entry) => refusalCard(desk, entry)));
  refusals.listed = listed;
}

function refusalCard(desk, entry) {
  const { route, body, item, refusal } = entry;
  const action = (words, work) => {
    const button = element("button", "button small", words);
    button.addEventListener("click", () => {
      desk.outbox.dismiss(entry);
      work?.();
      desk.onSent();
    });
    return button;
  };
  const own = body.reviewer === desk.reviewer; // someone else's answer may be the first of two opinions
  const what = route === "answer" ? `Your answer “${body.answer}”` : route === "skip" ? "Your skip" : "Your undo";
  const actions = route === "undo" || entry.closed || !own ? [] : [action("Send it again", () => desk.outbox.add(route, body, undefined, item))];
  if (actions.length && item && desk.held.optionsOf(item)) actions.push(action("Back to this case", () => desk.bringBack({ item, ...body })));
  return element(
    "div",
    "notice bad stack tight",
    element("p", "", element("strong", "", `${own ? what : "An action"} was not saved.`), ` ${refusal}`),
    element("p", "small", recordLink(body.decision_id), item ? ` ${item.gist}` : ""),
    own && body.note ? element("p", "small", `Your note: ${body.note}`) : "",
    element("div", "row", ...actions, action("Dismiss")),
  );
}

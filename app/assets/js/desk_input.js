// Which key and which click does what on the desk.

function onDeskKey(desk, event) {
  const target = event.composedPath()[0];
  const elsewhere = target.closest?.("input, textarea, select, [role=listbox], [role=dialog], [role=tab]");
  if ((elsewhere && !desk.root.contains(target)) || event.isComposing || !desk.root.isConnected) return;
  if (target.matches?.("select") && !/^[1-9]$/.test(event.key)) return; // a key that was just set can be used at once
  if (/^(Enter| )$/.test(event.key) && target.matches?.("a, summary, button:not([tabindex='-1'])")) return;
  const action = actionOfKey(desk, event, target);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat || event.key.match(/Up|Down/)) action();
}

function actionOfKey(desk, event, target) {
  const { list, control, ui: { search, note, choices } } = desk;
  const rest = () => desk.rest();
  const take = (choice, typed) => () => choice && desk.answer(choice.value, typed);
  const moves = { ArrowDown: () => list.move(1), ArrowUp: () => list.move(-1) };
  if (target === note) return { Enter: rest, Escape: rest }[event.key];
  const own = control?.(event);
  if (own || (control && target.matches?.("input, textarea"))) return own;
  if (target === search && search.value) {
    const enter = list.picked < 0 && list.choices[0]?.isNew ? () => desk.offerNewAnswer() : take(list.chosen, true);
    return { ...moves, Enter: enter, Escape: () => desk.drawItem(true) }[event.key];
  }
  if (!isBare(event)) return event.key === "z" && !event.altKey && (() => desk.undo());
  if (/^[1-9]$/.test(event.key) && target !== search) return take(list.withKey(event.key));
  if (/^\p{L}$/u.test(event.key) && desk.shown && !control) {
    search.focus(); // the letter lands in the search box, and Streamlit's own shortcuts never see it
    event.stopPropagation();
  }
  return {
    ArrowLeft: () => desk.undo(),
    ArrowRight: () => desk.skip(),
    ".": () => desk.openNote(),
    "?": () => desk.askSecond(),
    "/": () => search.focus(),
    Escape: rest,
    ...((target === choices || target === search) && { ...moves, Enter: take(list.chosen) }),
  }[event.key];
}

// A button's `data-do` names a method of the desk.
function onDeskClick(desk, event) {
  const button = event.target.closest("button");
  if (button === desk.ui.takeBack) desk.held.refill(true);
  else if (button?.dataset.choice) desk.answer(desk.list.choices[button.dataset.choice].value);
  else if (button?.dataset.do) desk[button.dataset.do]();
  // After a click with the mouse, Enter must not press that button again.
  if (button && (document.activeElement === document.body || (event.detail && document.activeElement === button))) desk.rest();
}

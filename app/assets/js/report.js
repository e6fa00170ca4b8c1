// The report's slider. The page mounts this module, and the stakeholders' file carries it inline.

const COSTS = ["cases", "minutes", "wage"];
const STORED = "solvi report costs";

// The browser keeps the cost fields, so that they outlast a reload. It may forbid storage, or hold something else there.
function storedCosts() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORED));
    return COSTS.every((name) => Number.isFinite(stored[name])) ? stored : null;
  } catch {
    return null;
  }
}

function storeCosts(costs) {
  try {
    localStorage.setItem(STORED, JSON.stringify(costs, COSTS));
  } catch {
    // They then last as long as the visit.
  }
}

// On the page, `send` tells the server the cost fields as they are typed, and a promise when it is chosen.
function wireSlider(root, send) {
  const panel = root.querySelector("[data-slider]");
  if (!panel) return;
  const { points, spot, kind, current } = JSON.parse(panel.dataset.slider);
  const value = (name) => Math.max(0, Number(panel.querySelector(`[name=${name}]`).value) || 0);
  const button = panel.querySelector("[data-adopt]");
  const whole = (number) => Math.round(number).toLocaleString("en");

  function update() {
    const point = points[value("level")];
    const allHours = (value("cases") * value("minutes")) / 60;
    const hours = allHours * (1 - point.share + point.share * spot);
    const shown = {
      promise: point.promise,
      measured: point.measured,
      hours: whole(hours),
      all_hours: whole(allHours),
      cost: whole(hours * value("wage")),
      all_cost: whole(allHours * value("wage")),
      mistakes: whole(value("cases") * point.share * point.error),
      most_mistakes: whole(value("cases") * point.share * point.worst),
    };
    for (const [name, text] of Object.entries(shown)) panel.querySelector(`[data-out=${name}]`).textContent = text;
    if (button) button.hidden = point.level === current;
    panel.querySelector("[name=level]").setAttribute("aria-valuetext", point.promise);
    panel.querySelectorAll("[data-point]").forEach((dot, index) => dot.classList.toggle("chosen", index === value("level")));
  }

  const costs = () => Object.fromEntries(COSTS.map((name) => [name, value(name)]));
  button?.addEventListener("click", () => send({ ...costs(), [kind]: points[value("level")].level }));
  panel.addEventListener("input", ({ target }) => {
    update();
    if (COSTS.includes(target.name)) send?.(costs());
  });
  update();
}

export default function mount({ parentElement, data, setTriggerValue }) {
  const holder = parentElement.firstElementChild ?? parentElement.appendChild(document.createElement("div"));
  if (holder.source === data.html) return; // a rerun must not move the slider back
  holder.innerHTML = holder.source = data.html;
  const costs = storedCosts() ?? data.costs;
  for (const name of COSTS) holder.querySelector(`[name=${name}]`)?.setAttribute("value", costs[name]);
  wireSlider(holder, (event) => {
    storeCosts(event);
    setTriggerValue("event", event);
  });
  // The server writes them into the stakeholders' file, so it must have the same ones.
  if (COSTS.some((name) => costs[name] !== data.costs[name])) setTriggerValue("event", costs);
}

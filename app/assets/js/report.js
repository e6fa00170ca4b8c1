// The report's slider. The page mounts this module, and the stakeholders' file carries it inline.

// On the page, `send` tells the server a promise when it is chosen.
function wireSlider(root, send) {
  const panel = root.querySelector("[data-slider]");
  if (!panel) return;
  const { points, kind, current } = JSON.parse(panel.dataset.slider);
  const slider = panel.querySelector("[name=level]");
  const button = panel.querySelector("[data-adopt]");

  function update() {
    const point = points[slider.valueAsNumber];
    for (const out of panel.querySelectorAll("[data-out]")) out.textContent = point[out.dataset.out];
    if (button) button.hidden = point.level === current;
    slider.setAttribute("aria-valuetext", point.promise);
    panel.querySelectorAll("[data-point]").forEach((dot, index) => dot.classList.toggle("chosen", index === slider.valueAsNumber));
  }

  button?.addEventListener("click", () => send({ [kind]: points[slider.valueAsNumber].level }));
  slider.addEventListener("input", update);
  update();
}

export default function mount({ parentElement, data, setTriggerValue }) {
  const holder = parentElement.firstElementChild ?? parentElement.appendChild(document.createElement("div"));
  if (holder.source === data.html) return; // a rerun must not move the slider back
  holder.innerHTML = holder.source = data.html;
  wireSlider(holder, (event) => setTriggerValue("event", event));
}

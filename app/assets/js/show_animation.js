// The animated maps. All animations of a scene run at one pace, so the shorter one finishes first.

function player(figure) {
  const { frames, known, ending } = JSON.parse(figure.dataset.animation);
  const all = (selector) => [...figure.querySelectorAll(selector)];
  const spots = new Map(all("[data-spot]").map((spot) => [spot.dataset.spot, spot]));
  const roads = new Map(all("[data-road]").map((road) => [road.dataset.road, road]));
  const [token, pulse, caption] = [".token", ".pulse", ".caption"].map((selector) => figure.querySelector(selector));
  let shown;

  function show(moment) {
    const count = Math.min(moment, frames.length);
    if (count === shown || !frames.length) return;
    const past = frames.slice(0, count);
    const last = past.at(-1);
    const place = last?.to ?? frames[0].from;
    const seen = new Set([...known, frames[0].from, ...past.map((frame) => frame.to)]);
    const walked = new Map(past.map((frame) => [[frame.from, frame.to].sort().join(" "), frame.by]));
    for (const [name, spot] of spots) spot.classList.toggle("seen", seen.has(name));
    for (const [name, road] of roads) {
      road.dataset.by = walked.get(name) ?? "";
      road.classList.toggle("seen", name.split(" ").every((end) => seen.has(end)));
    }
    token.style.transform = `translate(${spots.get(place).dataset.x}px, ${spots.get(place).dataset.y}px)`;
    token.setAttribute("class", `token by-${last?.by ?? "check"}${last?.fell ? " fell" : ""}`);
    if (count === shown + 1 && (last.refused || last.goals)) {
      pulse.setAttribute("class", `pulse ${last.goals ? "good" : "bad"}`);
      pulse.animate([{ opacity: 0.9, scale: 1 }, { opacity: 0, scale: last.goals ? 3 : 1.6 }], last.goals ? 700 : 250);
    }
    const goals = past.reduce((sum, frame) => sum + frame.goals, 0);
    all("[data-goal]").forEach((goal) => goal.classList.toggle("reached", Number(goal.dataset.goal) <= goals));
    const s1 = past.filter((frame) => frame.by === "s1").length;
    const counts = { steps: count, s1, s2: count - s1, refused: past.filter((frame) => frame.refused).length };
    for (const out of all("[data-count]")) out.textContent = counts[out.dataset.count];
    all(".ticks i").forEach((tick, at) => tick.classList.toggle("past", at < count));
    const over = count === frames.length;
    figure.classList.toggle("over", over);
    caption.textContent = over ? ending : (last?.words ?? "At the start.");
    shown = count;
  }
  return { length: frames.length, show };
}

function playAnimations(scene) {
  const animations = [...scene.querySelectorAll("[data-animation]")].map(player);
  if (!animations.length) return;
  const [toggle, slider] = ["[data-toggle]", "[data-scrub]"].map((selector) => scene.querySelector(selector));
  const length = Math.max(...animations.map((animation) => animation.length));
  const pace = Math.min(320, Math.max(60, 14_000 / length));
  let timer;
  scene.style.setProperty("--pace", `${pace}ms`);
  slider.max = length;

  function show(moment) {
    slider.value = moment;
    for (const animation of animations) animation.show(moment);
  }
  function stop() {
    timer = clearInterval(timer);
    toggle.textContent = Number(slider.value) === length ? "Watch again" : "Go on";
  }
  function start() {
    if (Number(slider.value) === length) show(0);
    toggle.textContent = "Pause";
    timer = setInterval(() => {
      const watched = (slider.checkVisibility?.() ?? true) && !slider.closest("[aria-busy]");
      if (watched) show(Number(slider.value) + 1);
      if (Number(slider.value) === length || !slider.isConnected) stop();
    }, pace);
  }

  toggle.addEventListener("click", () => (timer ? stop() : start()));
  slider.addEventListener("input", () => {
    show(Number(slider.value));
    stop();
  });
  show(length);
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) stop();
  else start();
}

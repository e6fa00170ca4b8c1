// Draws a show's HTML, which the server's templates have escaped, and sends its form back when a button is pressed.

function stage(holder, send) {
  holder.className = "sv show";
  holder.innerHTML = '<div class="notice bad" role="alert" hidden></div><div><p class="soft waiting">Getting ready…</p></div>';
  const [alert, scene] = holder.children;
  let source, turn, pressed, patience;

  function settle(error) {
    clearTimeout(patience);
    holder.removeAttribute("aria-busy");
    holder.querySelector(".working")?.classList.remove("working");
    scene.querySelector(".waiting")?.remove();
    alert.hidden = !error;
    alert.textContent = error ?? "";
    if (error) alert.scrollIntoView({ block: "nearest" });
  }

  function press(button, control, extra = {}) {
    if (holder.hasAttribute("aria-busy")) return;
    holder.setAttribute("aria-busy", "true");
    control.classList.add("working");
    const field = control.form?.querySelector("input:focus:not([type=radio], [type=file])"); // a slider, or Enter
    const named = field ?? (control.type === "range" ? control : null);
    pressed = named ? `[name="${CSS.escape(named.name)}"]` : `:is(button, input)[value="${CSS.escape(control.value || "-")}"]`;
    patience = setTimeout(() => settle("The server has not answered. Try again."), 120_000);
    const fields = Object.fromEntries(new FormData(control.closest("form")));
    send({ button, file: extra.file ?? "", fields: { ...fields, ...extra.fields } });
  }

  function upload(input) {
    const [file] = input.files;
    if (!file) return;
    input.value = "";
    if (file.size > Number(input.dataset.most)) return settle(`A file holds at most ${input.dataset.most / 1e6} MB here.`);
    const reader = new FileReader();
    reader.onload = () => press("upload", input, { file: reader.result.split(",")[1], fields: { name: file.name } });
    reader.onerror = () => settle("The file could not be read.");
    reader.readAsDataURL(file);
  }

  scene.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.submitter) press(event.submitter.value, event.submitter);
  });
  scene.addEventListener("click", ({ target }) => {
    const control = target.closest("[data-press]");
    if (control) press(control.dataset.press, control);
  });
  scene.addEventListener("input", ({ target }) => {
    target.closest("[data-tracks-edits]")?.classList.add("edited");
    if (target.dataset.echo) scene.querySelector(`[data-echoes="${target.dataset.echo}"]`).textContent = target.value;
  });
  scene.addEventListener("change", ({ target }) => {
    if (target.type === "file") upload(target);
    else if (target.dataset.sends) press(target.dataset.sends, target);
  });

  return function draw(reply) {
    if (reply.turn === turn) return;
    turn = reply.turn;
    if (reply.html && (reply.html !== source || holder.hasAttribute("aria-busy"))) {
      const opened = [...scene.querySelectorAll("details[data-name][open]")].map((each) => each.dataset.name);
      scene.innerHTML = source = reply.html;
      for (const each of scene.querySelectorAll("details[data-name]")) each.open ||= opened.includes(each.dataset.name);
      holder.dataset.show = reply.title;
      wireSlider(scene);
      playAnimations(scene);
      if (pressed) scene.querySelector(pressed)?.focus({ preventScroll: true });
      // On a phone the outcome is often out of sight.
      const outcome = pressed && scene.querySelector(".replayed, [data-outcome]");
      const { top, bottom } = outcome ? outcome.getBoundingClientRect() : {};
      if (top > innerHeight - 120 || bottom < 120) outcome.scrollIntoView({ block: "nearest" });
    }
    settle(reply.error);
  };
}

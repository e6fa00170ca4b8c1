"""The Gradio app: a tab for each show, which passes presses in and HTML out."""

import json
import os
import threading
from importlib import import_module
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from solvi_workbench.presentation.markup import asset, render
from solvi_workbench.showcase.own_file import MAX_BYTES, OwnFile
from solvi_workbench.showcase.registry import ARCADE, PLAYGROUND, warm_up
from solvi_workbench.showcase.shows import Show, script
from solvi_workbench.showcase.visits import Reply, Visits

MAX_REQUEST = 2 * MAX_BYTES  # a file travels as base64, inside the press
_FRAME = """
body { color-scheme: light; } body.dark { color-scheme: dark; }
.gradio-container .main { max-width: 1240px !important; margin: auto; }
[role="tab"].selected { color: light-dark(#3d51d4, #93a0ff) !important; }
@media (max-width: 640px) {
  .gradio-container .main { padding-inline: 0 !important; }
  [role="tab"] { padding-inline: 0.7rem !important; }
}
"""
# A shadow root keeps Gradio's styles and ours apart. A show is first drawn when its tab is opened.
_MOUNT = """
const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
root.adoptedStyleSheets = [window.solviShows.sheet];
const holder = root.appendChild(document.createElement("div"));
const draw = window.solviShows.stage(holder, (press) => trigger("submit", press));
watch("value", () => props.value && draw(props.value));
new IntersectionObserver((seen, observer) => {
  if (!seen.some((entry) => entry.isIntersecting)) return;
  observer.disconnect();
  trigger("submit", { button: "open" });
}).observe(element);
"""


def build() -> Any:
    visits = Visits()

    def place(show: type[Show]) -> None:
        def play(event: gr.EventData, request: gr.Request) -> Reply:
            return visits.play(str(request.session_hash), show, event._data)

        view: Any = gr.HTML(html_template="<span></span>", js_on_load=_MOUNT, apply_default_css=False, min_height=300)
        view.submit(play, outputs=view, show_progress="hidden", api_visibility="private", trigger_mode="multiple")

    def leave(request: gr.Request) -> None:
        visits.leave(str(request.session_hash))

    with gr.Blocks(title="solvi workbench", analytics_enabled=False) as demo:
        gr.HTML(render("show_own.banner"), js_on_load=None, apply_default_css=False)
        with gr.Tabs(overflow_behavior="wrap"):
            for title, shows in (("Arcade", ARCADE), ("Playground", PLAYGROUND)):
                with gr.Tab(title), gr.Tabs(overflow_behavior="wrap"):
                    for show in shows:
                        with gr.Tab(show.title):
                            place(show)
            with gr.Tab(OwnFile.title):
                place(OwnFile)
        demo.unload(leave)
    return demo.queue(api_open=False, max_size=200, default_concurrency_limit=4)


def launch(**where: Any) -> None:
    """Gradio takes its address from GRADIO_SERVER_NAME and GRADIO_SERVER_PORT, and otherwise listens on loopback."""
    if os.environ.get("SPACES_ZERO_GPU"):  # That hardware stops an app which declares no function for the GPU.
        import_module("spaces").GPU(lambda: None)
    threading.Thread(target=warm_up, daemon=True).start()
    styles = json.dumps(asset("style.css").replace(":root", ":host") + asset("show.css"))
    shared = f"{script()}\nconst sheet = new CSSStyleSheet();\nsheet.replaceSync({styles});"
    theme = gr.themes.Base(
        primary_hue="indigo", neutral_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    build().launch(
        theme=theme.set(body_background_fill="#f8f9fc", body_background_fill_dark="#0f121c"),
        head=f"<style>{_FRAME}</style><script>{{\n{shared}\nwindow.solviShows = {{ stage, sheet }};\n}}</script>",
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=[],
        max_file_size=1,  # nothing goes through Gradio's own uploads, so its cache never holds a visitor's file
        app_kwargs={"middleware": [Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST)]},
        **where,
    )

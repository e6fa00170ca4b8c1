"""The demo, the Arcade, the Playground and "Bring your own CSV".

A show is one interactive tab. It takes a form and returns HTML, so the Streamlit pages and the Gradio Space can
both display it.
"""

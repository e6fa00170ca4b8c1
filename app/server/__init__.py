"""The web server: middleware, login, background jobs and the HTTP API. It does not import Streamlit."""

"""The entry point of the dashboard's server."""

lazy from streamlit.web.cli import main

from lcmodels.resources import APP_DIRECTORY


def run_server(port: int | None, open_browser: bool) -> None:
    """Serve the dashboard until interrupted. Streamlit reads its settings from .streamlit/ next to app.py."""
    flags = [] if open_browser else ["--server.headless=true"]
    if port is not None:
        flags.append(f"--server.port={port}")
    main(["run", str(APP_DIRECTORY / "app.py"), *flags], prog_name="streamlit")

"""The workspace's model files: list, use, download, upload and delete."""

import pandas as pd
import streamlit as st

from lcmodels.formatting import format_truncated_list
from lcmodels.persistence.model_file import SUFFIX, Manifest
from lcmodels.ui import actions, downloads, messages, session_state, text, uploads
from lcmodels.ui.choices import bind_widget
from lcmodels.workspace import model_store


def draw_model_files() -> None:
    """Draw the table of model files, and the controls that select, download, delete and upload one."""
    files = model_store.list_model_files()
    text.draw_table(
        pd.DataFrame([_format_manifest_row(name, model_store.load_manifest(path)) for name, path in files.items()]),
        is_text=True,
    )
    left, right = st.columns(2, gap="large")
    with left.container(horizontal=True, vertical_alignment="bottom"):
        name = session_state.resolve_model_name()
        bind_widget(st.selectbox, name, session_state.select_model)("Model file in use", list(files), key="model file")
        downloads.draw_download_button("Download", f"{name}{SUFFIX}", lambda _: files[name].read_bytes())
        is_deletable = files[name].parent.name == "models"
        actions.draw_delete_button(
            f"the model file {name}", lambda: model_store.delete_model(name), "delete model", not is_deletable
        )
    with right:
        with uploads.draw_upload_box(
            f"Upload a model file ({SUFFIX})", "model upload", several=False
        ) as uploaded_files:
            for file in uploaded_files:
                session_state.select_model(
                    added_name := model_store.add_model(file.name.removesuffix(SUFFIX), file.getvalue())
                )
                messages.post_message("model upload", f"{added_name} passed its checks and is now in use.")
        messages.show_message("model upload")


def _format_manifest_row(name: str, manifest: Manifest | None) -> dict[str, str]:
    if manifest is None:
        return {"Name": name, "Recipe": "", "Models": "", "Trained on": "Damaged: delete it", "Loan files": ""}
    return {
        "Name": name,
        "Recipe": manifest.recipe,
        "Models": str(len(manifest.models)),
        "Trained on": f"{manifest.trained_on}, simulated" if manifest.simulated else manifest.trained_on,
        "Loan files": format_truncated_list(manifest.files, 2),
    }

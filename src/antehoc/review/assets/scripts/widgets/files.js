// Files that the reader brings: a saved review, or an image to explain.

import { announce, el } from "core/dom.js";
import { counted } from "core/format.js";
import { openReview } from "core/review_file.js";
import { backend } from "core/store.js";

export async function openFile(file) {
  if (!file) return;
  try {
    if (file.name.toLowerCase().endsWith(".json")) {
      const count = await openReview(file);
      announce(
        count ? `Opened ${counted(count, "correction")}.` : "This model has been through that review.",
      );
      location.hash = "review";
    } else if (backend.isLive) location.hash = `images/${await backend.upload(file)}`;
    else announce("Only “antehoc review” can explain a new image.");
  } catch (error) {
    announce(error.message);
  }
}

export function fileButton(label, accept) {
  async function onchange() {
    await openFile(input.files[0]);
    input.value = "";
  }
  const input = el("input", { type: "file", accept, onchange });
  return el("label.button.file", label, input);
}

// Edits a message or a fact where it stands.

import { el, fit, once, onSubmit, submitOnEnter } from "./dom.js";
import { draftAt, keepDraft } from "./drafts.js";

/**
 * Gives the Edit button for `host`. An edit that was left unfinished under `path` opens again.
 * `save` may return false to keep the editor open, and `saved` runs once it has closed.
 */
export function editButton(host, { path, label, text, save, saved }) {
  const button = el("button.quiet", { name: JSON.stringify(path), ariaLabel: `Edit ${label}` }, "Edit");

  function open(value) {
    const box = el("textarea", { value, rows: 1, dir: "auto", required: true, ariaLabel: `New ${label}` });
    const cancel = el("button", { type: "button", onclick: close }, "Cancel");
    const form = el("form.editor", {}, box, el("div.row", {}, el("button.primary", {}, "Save"), cancel));

    function close() {
      keepDraft(path, "");
      form.remove();
      button.focus();
    }

    async function submit() {
      if (box.value === text) return close();
      if (!box.value.trim() || (await save(box.value)) === false) return;
      close();
      await saved?.();
    }

    onSubmit(form, once(submit));
    submitOnEnter(box);
    box.addEventListener("input", () => {
      keepDraft(path, box.value !== text && box.value);
      fit(box);
    });
    form.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.stopPropagation();
      close();
    });
    host.append(form);
    requestAnimationFrame(() => fit(box));
    return box;
  }

  button.addEventListener("click", () => {
    const box = open(text);
    box.focus();
    box.setSelectionRange(text.length, text.length);
  });
  const unfinished = draftAt(path);
  if (unfinished) open(unfinished);
  return button;
}

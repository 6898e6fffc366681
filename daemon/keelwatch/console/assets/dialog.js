import { h, iconButton } from "dom.js";

/** A modal box, which Escape or a click beside it closes. */
export function openDialog(title, ...content) {
  const dialog = h("dialog.card", { "aria-labelledby": "dialog-title", closedby: "any", onclose: () => dialog.remove() },
    h("header", h("h2.row", { id: "dialog-title" }, title), iconButton("close", "Close", () => dialog.close())),
    h("div.stack.padded", content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

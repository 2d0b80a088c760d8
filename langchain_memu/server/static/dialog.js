// Modal forms. The browser traps the focus, closes them on Escape and gives the focus back.

import { fill, h } from "./dom.js";
import { valuesOf } from "./forms.js";
import { t } from "./i18n.js";

/**
 * Shows a form, and resolves to whether it was submitted. If `submit` throws, the form stays open
 * with the message and with what was typed. It cannot be submitted until `ready` resolves.
 */
export function formDialog({ title, content, confirm, submit, isDanger = false, ready }) {
  const problem = h("p", { class: "error", role: "alert" });
  const go = h("button", { class: isDanger ? "danger" : "primary", disabled: !!ready }, confirm);
  const onclick = () => dialog.close();
  const cancel = h("button", { type: "button", autofocus: isDanger, onclick }, t("Cancel"));
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    h("div", { class: "content" }, content),
    problem,
    h("footer", {}, cancel, go),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  let outcome = Promise.resolve(false);

  function show() {
    document.body.append(dialog);
    dialog.showModal();
  }

  async function attempt() {
    fill(problem);
    form.ariaBusy = "true";
    try {
      await submit(valuesOf(form));
      dialog.close();
      return true;
    } catch (error) {
      fill(problem, error.message);
      // Closing the form does not call a write back, so its failure must still be seen.
      if (!dialog.open) show();
      return false;
    } finally {
      form.ariaBusy = null;
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.ariaBusy) outcome = attempt();
  });
  ready?.then(() => (go.disabled = false));
  show();
  return new Promise((resolve) => {
    dialog.addEventListener("close", async () => {
      const wasSubmitted = await outcome;
      if (dialog.open) return;
      dialog.remove();
      resolve(wasSubmitted);
    });
  });
}
